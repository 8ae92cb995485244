// Linked into every program: carries its calls to Python, and reports a crash with its stack.
#include "channel.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

namespace {

struct Request {
    char name[64];
    Word thread, busy_ns, words[12];
    void* frames[48];
};
struct Order {
    enum : Word { RETURN, READ, WRITE, MAP, UNMAP, PROTECT, PRINT, BLOCK_SIZE } what;
    Word address, size, offset;
};

int channel, shared_file;
pid_t owner;
constexpr rlim_t MOST_STACK_BYTES = 256 << 20;
char* stack_top;
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
thread_local Word returned_at;

Word cpu_ns() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000ul + now.tv_nsec;
}

void post(const void* data, size_t size) {
    while (send(channel, data, size, MSG_NOSIGNAL) < 0)
        if (errno != EINTR) _exit(1);
}

Order next_order() {
    Order order;
    while (true) {
        ssize_t got = recv(channel, &order, sizeof order, 0);
        if (got == sizeof order) return order;
        if (got >= 0 || errno != EINTR) _exit(1);
    }
}

void print(Word size, Word offset) {
    char piece[4096];
    for (Word done = 0; done < size; done += sizeof piece) {
        Word wanted = size - done < sizeof piece ? size - done : sizeof piece;
        if (pread(shared_file, piece, wanted, offset + done) > 0) fwrite(piece, 1, wanted, stdout);
    }
}

// The program's memory is read and written by system calls, so a bad pointer gives a short count.
Word obey(const Order& order) {
    void* address = (void*)order.address;
    switch (order.what) {
        case Order::READ: return pwrite(shared_file, address, order.size, order.offset);
        case Order::WRITE: return pread(shared_file, address, order.size, order.offset);
        case Order::MAP:
            return (Word)mmap(address, order.size, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, order.offset);
        case Order::UNMAP: return munmap(address, order.size);
        case Order::PROTECT: return mprotect(address, order.size, order.offset);
        case Order::PRINT: print(order.size, order.offset); return 0;
        default: return warplab_block_size(order.address);
    }
}

void on_signal(int number, siginfo_t* info, void* context) {
    mcontext_t* registers = &((ucontext_t*)context)->uc_mcontext;
#ifdef __x86_64__
    char* stack_end = (char*)registers->gregs[REG_RSP];
#else
    char* stack_end = (char*)registers->sp;
#endif
    bool on_stack = syscall(SYS_gettid) == owner && stack_end - (1 << 16) < info->si_addr && info->si_addr < stack_top;
    if (getpid() == owner && ask("signal", number, info->si_addr, registers, on_stack)) return;
    fflush(stdout);
    prctl(PR_SET_DUMPABLE, 0);  // or it would leave a core file in the learner's folder
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor(101))) void connect_to_python() {
    const char* files = getenv("WARPLAB_CHANNEL");
    if (!files || sscanf(files, "%d,%d", &channel, &shared_file) != 2) {
        fputs("This program runs only under Warplab: use `warplab exec` on its source.\n", stderr);
        _exit(1);
    }
    unsetenv("WARPLAB_CHANNEL");
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    fcntl(shared_file, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    owner = getpid();
    stack_top = (char*)__builtin_frame_address(0);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    // With no limit on the stack, an endless recursion would take all of the machine's memory.
    rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur > MOST_STACK_BYTES) {
        stack.rlim_cur = MOST_STACK_BYTES;
        setrlimit(RLIMIT_STACK, &stack);
    }

    void* frame;
    backtrace(&frame, 1);  // its first use loads a library, which a signal handler must not
    static char spare_stack[1 << 18];
    stack_t spare = {spare_stack, 0, sizeof spare_stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    for (int number : crashes) sigaction(number, &action, nullptr);
}

}  // namespace

__attribute__((weak)) Word warplab_block_size(Word) { return 0; }

extern "C" Word warplab_ask(const char* name, const Word* words, int count) {
    if (getpid() != owner) {
        fprintf(stderr, "%s: Warplab cannot follow CUDA calls in a process made by fork().\n", name);
        _exit(1);
    }
    int saved_errno = errno;
    Request request = {};
    request.busy_ns = cpu_ns() - returned_at;
    request.thread = (Word)pthread_self();
    strncpy(request.name, name, sizeof request.name - 1);
    memcpy(request.words, words, count * sizeof(Word));
    backtrace(request.frames, sizeof request.frames / sizeof(void*));

    pthread_mutex_lock(&turn);
    post(&request, sizeof request);
    Order order;
    while ((order = next_order()).what != Order::RETURN) {
        Word result = obey(order);
        post(&result, sizeof result);
    }
    pthread_mutex_unlock(&turn);
    returned_at = cpu_ns();
    errno = saved_errno;
    return order.address;
}
