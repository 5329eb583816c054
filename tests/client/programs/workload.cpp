// A program whose page faults and system calls repeat from run to run.
//   test-workload children   three children each touch 2,000 pages and call read 100 times
//   test-workload threads [N]  prints "ready"; after SIGUSR1, N threads, or three, each call getppid 1,000
//   times test-workload crowd      500 threads each touch 20 pages and then spin; prints its page faults

#include <csignal>
#include <cstdio>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

int touch_and_read(std::size_t pages = 2000) {
    const auto page = static_cast<std::size_t>(getpagesize());
    const std::size_t size = pages * page;
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 1;
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
    for (int i = 0; i < 100; ++i) {
        if (read(-1, memory, 0) >= 0) return 1;
    }
    return 0;
}

int run_children() {
    for (int i = 0; i < 3; ++i) {
        if (fork() == 0) _exit(touch_and_read());
        if (int status = 0; wait(&status) < 0 || status != 0) return 1;
    }
    return 0;
}

int run_threads(std::size_t count) {
    sigset_t start;
    sigemptyset(&start);
    sigaddset(&start, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &start, nullptr);

    std::latch go(1);
    std::vector<std::jthread> threads(count);
    for (auto& thread : threads) {
        thread = std::jthread([&] {
            go.wait();
            for (int i = 0; i < 1000; ++i) getppid();
        });
    }
    std::puts("ready");
    std::fflush(stdout);
    sigwaitinfo(&start, nullptr);
    go.count_down();
    return 0;
}

long minor_faults() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

int run_crowd() {
    const long before = minor_faults();  // Some are from before the exec, and depend on who forked us.
    std::vector<std::jthread> threads(500);
    for (auto& thread : threads) {
        thread = std::jthread([] {
            touch_and_read(20);
            for (int i = 0; i < 5000; ++i) getppid();
        });
    }
    threads.clear();
    std::printf("%ld\n", minor_faults() - before);
    return 0;
}

}  // namespace

int main(int argc, char** argv) {
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (mode == "threads") return run_threads(argc > 2 ? std::stoul(argv[2]) : 3);
    return mode == "crowd" ? run_crowd() : run_children();
}
