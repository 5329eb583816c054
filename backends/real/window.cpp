#include "backends/real/window.hpp"

#include <limits>

#include "backends/bus/faults.hpp"

namespace perfcore::real {

MappedWindow::MappedWindow(Mapping mapping, Window window, std::string path, Witness witness,
                           std::unique_ptr<UioInterrupt> interrupt)
    : mapping_(std::move(mapping)),
      window_(std::move(window)),
      path_(std::move(path)),
      witness_(std::move(witness)),
      interrupt_(std::move(interrupt)) {}

template <typename Word>
Word MappedWindow::load(std::uint32_t offset) {
    bus::check_access(window_, offset, sizeof(Word), false);
    refuse_if_failed();
    const std::optional<Word> word = mapping_.load<Word>(offset);
    if (!word) fail(bus::revoked(path_));
    if (*word == 0 || *word == std::numeric_limits<Word>::max()) confirm_presence();
    return *word;
}

template <typename Word>
void MappedWindow::store(std::uint32_t offset, Word value) {
    bus::check_access(window_, offset, sizeof(Word), true);
    refuse_if_failed();
    if (!mapping_.store(offset, value)) fail(bus::revoked(path_));
    confirm_presence();
}

std::uint32_t MappedWindow::read(bus::Reg32 reg) { return load<std::uint32_t>(reg.offset); }
std::uint64_t MappedWindow::read(bus::Reg64 reg) { return load<std::uint64_t>(reg.offset); }
void MappedWindow::write(bus::Reg32 reg, std::uint32_t value) { store(reg.offset, value); }
void MappedWindow::write(bus::Reg64 reg, std::uint64_t value) { store(reg.offset, value); }

// A driver that counts on its interrupt would miss wraps without it.
void MappedWindow::refuse_if_failed() {
    if (!failure_ && interrupt_) failure_ = interrupt_->failure();
    if (failure_) throw Refusal(*failure_);
}

void MappedWindow::confirm_presence() {
    try {
        if (witness_) witness_();
    } catch (const Refusal& refusal) {
        fail(refusal);
    }
}

void MappedWindow::fail(const Refusal& refusal) {
    failure_ = refusal;
    throw Refusal(refusal);
}

}  // namespace perfcore::real
