// The lock that makes a model safe to share between threads.
#pragma once

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace kerneltd {

class Exclusive {
 public:
  /// How to wait for a busy model. A host with a lock of its own, such as Python, releases it here.
  static inline void (*wait)(std::mutex&) = [](std::mutex& mutex) { mutex.lock(); };

  Exclusive() = default;
  Exclusive(const Exclusive&) {}  // a copy of a model has a lock of its own
  Exclusive& operator=(const Exclusive&) { return *this; }

  void lock() {
    const auto self = std::this_thread::get_id();
    if (owner_.load(std::memory_order_relaxed) == self) {
      throw std::logic_error("the model is busy: it was called from inside one of its own calls");
    }
    if (!mutex_.try_lock()) wait(mutex_);
    owner_.store(self, std::memory_order_relaxed);
  }

  void unlock() {
    owner_.store(std::thread::id(), std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_{};
};

}  // namespace kerneltd
