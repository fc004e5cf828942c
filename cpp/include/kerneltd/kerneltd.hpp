// kerneltd: value functions from transitions by kernel least-squares TD.
#pragma once

#include "kernel_lstd.hpp"
#include "linear_lstd.hpp"
#include "oskrlstd.hpp"
#include "predictor.hpp"
#include "sparse_lstd.hpp"
