#include "backends/described/registers.hpp"

#include <algorithm>

namespace perfcore::described {

std::vector<Edit> edits_for(const std::vector<Assignment>& assignments) {
    std::vector<Edit> edits;
    for (const auto& [field, value] : assignments) {
        const auto found = std::ranges::find(edits, field.offset, &Edit::offset);
        Edit& edit = found != edits.end() ? *found : edits.emplace_back(Edit{.offset = field.offset});
        edit.mask |= field.mask();
        edit.bits |= value << field.shift;
    }
    return edits;
}

std::uint64_t Registers::read_whole(Offset offset) {
    if (layout_.at(offset).bits == 64) return window_.read(bus::Reg64{offset});
    return window_.read(bus::Reg32{offset});
}

std::uint64_t Registers::read(const Counter& counter) {
    const std::uint64_t value = counter.high ? bus::read_split(window_, {*counter.high}, {counter.offset})
                                             : read_whole(counter.offset);
    return (counter.bank->counts_down ? ~value : value) & low_bits(counter.bank->width);
}

// A register of 32 enables may well hold all ones, so here it takes a failed [[check]] to show a dead device.
Control Registers::read_control(const char* name, const Field& field) {
    return {{name, field.offset}, read_whole(field.offset), field.mask()};
}

void Registers::write(const Edit& edit) {
    const Register& target = layout_.at(edit.offset);
    std::uint64_t word = edit.bits;
    if (target.stored != 0 && edit.mask != low_bits(target.bits)) {
        // A flag that was written back as it was read would be cleared.
        const std::uint64_t before = read_whole(edit.offset) & ~target.strobes;
        word |= before & ~edit.mask;
        if (word == before) return;
    }
    if (target.bits == 64) {
        window_.write(bus::Reg64{edit.offset}, word);
    } else {
        window_.write(bus::Reg32{edit.offset}, static_cast<std::uint32_t>(word));
    }
}

}  // namespace perfcore::described
