#include "backends/real/write_log_file.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::real {

/// Daemons of different releases share
/// the file, so a new layout needs a new file name.
struct WriteLogFile::Page {
    std::array<char, 112> instance{};
    /// Whose writes may be missing from `times`. If that daemon does not hold the lock, it has died.
    std::int64_t holder = 0;
    std::uint64_t total = 0;
    /// Write number n is at n modulo the size, in nanoseconds of CLOCK_MONOTONIC.
    std::array<std::int64_t, 496> times{};

    std::int64_t& time_of(std::uint64_t write) { return times[write % times.size()]; }
    bool load(const FileDescriptor& file, off_t at) {
        return ::pread(file.get(), this, sizeof *this, at) == sizeof *this;
    }
    bool store(const FileDescriptor& file, off_t at) const {
        return ::pwrite(file.get(), this, sizeof *this, at) == sizeof *this;
    }
};

class WriteLogFile::Log final : public SharedWriteLog {
public:
    Log(WriteLogFile& file, std::string instance)
        : file_(file),
          instance_(std::move(instance)),
          unlock_soon_(file.clock_, [this] { unlock(); }),
          stop_queueing_(file.clock_, [this] { stop_queueing(); }) {}
    ~Log() override {
        if (unlock_soon_.armed()) unlock();
        if (stop_queueing_.armed()) stop_queueing();
    }

    bool lock(WriteHistory& history, bool keep) override {
        if (!page_ && !acquire(history)) return false;
        if (keep) {
            unlock_soon_.cancel();
        } else if (!unlock_soon_.armed()) {
            unlock_soon_.arm(file_.clock_.now());
        }
        return true;
    }

    void wait_for_room(Time until) override {
        if (unlock_soon_.armed() && !has_written_) unlock_soon_.arm(until + until_next_try);
    }

    void append(Time time, Writes writes) override {
        if (!std::exchange(has_written_, true) && unlock_soon_.armed()) unlock_soon_.arm(file_.clock_.now());
        for (std::uint64_t i = 0; i < writes.count; ++i)
            page_->time_of(page_->total++) = time.time_since_epoch().count();
    }

    std::optional<Pid> rival() const override { return rival_; }

    Writes seen() const override { return {page_ ? page_->total : seen_}; }
    void skip(Writes seen) override { seen_ = seen.count; }
    void let_go() override {
        unlock_soon_.cancel();
        if (page_) unlock();
        if (stop_queueing_.armed()) stop_queueing();
    }

private:
    /// The two locks of a page. The way to the first leads through the second, which a daemon keeps while it
    /// tries.
    enum class Byte { holder, next_in_turn };

    bool acquire(WriteHistory& history) {
        if (!offset_) offset_ = file_.find_or_add(instance_);
        auto page = std::make_unique<Page>();
        if (!offset_) return file_.fail();
        const bool locked = set_lock(Byte::next_in_turn, F_WRLCK) && set_lock(Byte::holder, F_WRLCK);
        const bool loaded = page->load(file_.fd_, *offset_);
        const std::int64_t holder = std::exchange(page->holder, ::getpid());
        if (!locked) {
            if (holder != 0) rival_ = Pid{static_cast<int>(holder)};
            stop_queueing_.arm(file_.clock_.now() + (10 * until_next_try));
            return false;
        }
        stop_queueing();
        if (!loaded || !page->store(file_.fd_, *offset_)) {
            set_lock(Byte::holder, F_UNLCK);
            return file_.fail();
        }
        file_.failure_.reset();
        page_ = std::move(page);
        // A daemon that died may have made any number of writes, and the kernel has stopped its events since.
        const Time now = file_.clock_.now();
        if (holder != 0) append(now, Writes{page_->times.size() + 1});

        has_written_ = false;

        const std::uint64_t unseen = page_->total - seen_;
        const std::uint64_t known = std::min<std::uint64_t>(unseen, page_->times.size());
        for (std::uint64_t age = known; age > 0; --age) {
            // A daemon in another time namespace must not be able to block this one for days.
            const Time time = std::min(Time{Duration{page_->time_of(page_->total - age)}}, now);
            if (age == known && unseen > known) history.fill(time);  // for those whose times are lost
            history.add(time, Writes{1});
        }
        return true;
    }

    // A lock belongs to the open file, and so goes when the daemon does.
    bool set_lock(Byte byte, short type) const {
        const struct flock range{
            .l_type = type, .l_whence = SEEK_SET, .l_start = *offset_ + static_cast<off_t>(byte), .l_len = 1};
        return ::fcntl(file_.fd_.get(), F_OFD_SETLK, &range) == 0;
    }

    void stop_queueing() {
        stop_queueing_.cancel();
        rival_.reset();
        set_lock(Byte::next_in_turn, F_UNLCK);
    }

    void unlock() {
        seen_ = page_->total;
        page_->holder = 0;
        page_->store(file_.fd_, *offset_);  // If this fails, the next holder assumes the worst.
        page_.reset();
        set_lock(Byte::holder, F_UNLCK);
    }

    WriteLogFile& file_;
    std::string instance_;
    std::optional<off_t> offset_;
    std::unique_ptr<Page> page_;  // while it is locked
    std::uint64_t seen_ = 0;      // the page's total when we last gave it up
    std::optional<Pid> rival_;
    bool has_written_ = false;  // since it was locked
    Timer unlock_soon_;
    Timer stop_queueing_;
};

WriteLogFile::WriteLogFile(const std::filesystem::path& folder, Clock& clock)
    : folder_(folder), clock_(clock) {
    // Clients must be able to reach a socket above this folder, whatever the umask of the daemon that made
    // it.
    const mode_t mask = ::umask(S_IWGRP | S_IWOTH);
    std::error_code no_folder;
    std::filesystem::create_directories(folder, no_folder);
    ::umask(mask);

    const auto path = folder / "write-log-1";
    fd_ = FileDescriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (const int code = no_folder ? no_folder.value() : errno; !fd_)
        failure_ = fmt::format("it cannot open {} ({})", quote(path.native()), errno_text(code));
}

std::unique_ptr<SharedWriteLog> WriteLogFile::log_of(std::string instance) {
    if (!fd_) return nullptr;
    instance.resize(std::min(instance.size(), sizeof Page::instance - 1));
    return std::make_unique<Log>(*this, std::move(instance));
}

bool WriteLogFile::fail() {
    failure_ = fmt::format("it cannot write to the log in {}, which may be full", quote(folder_.native()));
    return false;
}

// Two daemons may both append a page for one instance. Each then uses the first, so no lock is needed.
std::optional<off_t> WriteLogFile::find_or_add(const std::string& instance) {
    const auto scan = [&] {
        for (Page page; page.load(fd_, scanned_until_); scanned_until_ += static_cast<off_t>(sizeof page)) {
            page.instance.back() = '\0';
            pages_.try_emplace(page.instance.data(), scanned_until_);
        }
        const auto found = pages_.find(instance);
        return found != pages_.end() ? std::optional(found->second) : std::nullopt;
    };
    if (const auto offset = scan()) return offset;

    Page page;
    std::ranges::copy(instance, page.instance.begin());
    const iovec bytes{&page, sizeof page};
    return ::pwritev2(fd_.get(), &bytes, 1, 0, RWF_APPEND) == sizeof page ? scan() : std::nullopt;
}

}  // namespace perfcore::real
