#include "daemon/rpc/output_queue.hpp"

#include <algorithm>

#include <boost/algorithm/hex.hpp>

#include "daemon/rpc/line_reader.hpp"
#include "daemon/session/sealed_memory.hpp"

namespace perfcore::daemon {
namespace {

std::string& begin_notification(const char* method, std::string& text) {
    return text.append(R"({"jsonrpc":"2.0","method":")").append(method).append(R"(","params":)");
}

}  // namespace

void OutputQueue::add_part(std::string_view part) {
    if (in_batch_ && !answer_begun_) append(line_begun_ ? "," : "[");
    line_begun_ = answer_begun_ = true;
    append(part);
}

void OutputQueue::add_answer(std::string_view answer, std::optional<Parcel> parcel) {
    add_part(answer);
    answer_begun_ = false;
    if (parcel) {
        parcel->bytes_before = unsent().size() - answer.size();
        parcel->bytes = answer.size();
        parcel_ = std::move(parcel);
    }
    if (!in_batch_) end_line();
}

void OutputQueue::add_notification(const char* method, std::string_view params) {
    std::string& queue = line_begun_ || notification_ == Unfinished::in_buffer ? held_ : buffer_;
    begin_notification(method, queue).append(params) += "}\n";
}

void OutputQueue::add_notification_part(const char* method, std::string_view part, bool is_last) {
    const bool is_first = notification_ == Unfinished::none;
    if (is_first) notification_ = line_begun_ ? Unfinished::in_draft : Unfinished::in_buffer;
    std::string& text = notification_ == Unfinished::in_buffer ? buffer_ : draft_;
    (is_first ? begin_notification(method, text) : text) += part;
    if (!is_last) return;
    text += "}\n";
    notification_ = Unfinished::none;
    held_ += std::exchange(draft_, {});
    if (!line_begun_) buffer_ += std::exchange(held_, {});
}

void OutputQueue::end_line() {
    if (std::exchange(line_begun_, false)) append(in_batch_ ? "]\n" : "\n");
    in_batch_ = false;
    buffer_ += std::exchange(held_, {});
}

void OutputQueue::append(std::string_view text) {
    answer_bytes_ += text.size();
    buffer_ += text;
}

std::string_view OutputQueue::next_bytes() const {
    return parcel_ && parcel_->bytes_before > 0 ? unsent().substr(0, parcel_->bytes_before) : unsent();
}

std::vector<int> OutputQueue::next_descriptors() const {
    if (!parcel_ || parcel_->bytes_before > 0) return {};
    const Enclosure& enclosure = parcel_->enclosure;
    if (!enclosure.subscription) return {enclosure.file.get()};
    return {enclosure.file.get(), enclosure.lifeline};
}

void OutputQueue::mark_sent(std::size_t bytes) {
    if (parcel_ && bytes > parcel_->bytes_before) parcel_.reset();
    if (parcel_) parcel_->bytes_before -= bytes;
    answer_bytes_ -= std::min(answer_bytes_, bytes);
    sent_ += bytes;
    compact(buffer_, sent_);
}

std::optional<std::int64_t> OutputQueue::give_up_parcel() {
    const Parcel parcel = *std::exchange(parcel_, std::nullopt);
    buffer_.replace(sent_, parcel.bytes, parcel.error);
    return parcel.enclosure.subscription;
}

OutputQueue::Saved OutputQueue::save(LentDescriptors& lent) const {
    Saved saved{boost::algorithm::hex(std::string(unsent())), answer_bytes_, in_batch_, line_begun_, held_};
    if (parcel_) {
        saved.parcel = {lent.add(parcel_->enclosure.file.get()), parcel_->enclosure.subscription,
                        parcel_->error, parcel_->bytes_before, parcel_->bytes};
    }
    return saved;
}

std::string OutputQueue::Saved::whole_lines() const {
    return boost::algorithm::unhex(unsent_hex) + (line_begun ? "]\n" : "");
}

// A page that is still on its way has ended, which its client will find at the first read.
void OutputQueue::restore(const Saved& saved, ReceivedDescriptors& received) {
    buffer_ = boost::algorithm::unhex(saved.unsent_hex);
    answer_bytes_ = saved.answer_bytes;
    in_batch_ = saved.in_batch;
    line_begun_ = saved.line_begun;
    held_ = saved.held;
    if (!saved.parcel) return;
    const auto& [file, subscription, error, bytes_before, bytes] = *saved.parcel;
    parcel_ = {
        {subscription, received.take(file), subscription ? lifeline() : -1}, error, bytes_before, bytes};
}

}  // namespace perfcore::daemon
