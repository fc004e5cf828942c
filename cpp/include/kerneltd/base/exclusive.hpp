// The lock that makes a model safe to share between threads.
#pragma once

#include <atomic>
#include <mutex>
#include <new>
#include <stdexcept>
#include <thread>

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#endif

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
    if (generation_.load(std::memory_order_acquire) != forks()) take_over();
    if (owner_.load(std::memory_order_relaxed) == self) {
      throw std::logic_error("the model is busy: it was called from inside one of its own calls");
    }
    if (!mutex_.try_lock()) wait(mutex_);
    owner_.store(self, std::memory_order_relaxed);
    only_reading_ = false;
  }

  /// The holder will change nothing more, so a process that is forked from now on has a whole
  /// model.
  void only_reading() { only_reading_ = true; }

  void unlock() {
    owner_.store(std::thread::id(), std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  /// How many forks lie between the first process and this one.
  static int forks() {
    static int count = 0;
#if defined(__unix__) || defined(__APPLE__)
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { ++count; });
#endif
    return count;
  }

  /// A thread that held the lock when the process was forked is not here to release it.
  void take_over() {
    static std::mutex taking;
    const std::lock_guard lock(taking);
    if (generation_ == forks()) return;
    const std::thread::id owner = owner_;
    if (owner != std::this_thread::get_id()) {
      if (owner != std::thread::id() && !only_reading_) {
        throw std::logic_error(
            "this process was forked while another thread was changing the model, so its copy is "
            "half changed; fork when no thread is learning, or use the spawn start method");
      }
      new (&mutex_) std::mutex;
      owner_ = std::thread::id();
    }
    generation_ = forks();
  }

  std::mutex mutex_;
  std::atomic<std::thread::id> owner_{};
  std::atomic<int> generation_{forks()};
  std::atomic<bool> only_reading_{false};
};

}  // namespace kerneltd
