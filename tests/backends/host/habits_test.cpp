#include "tests/support/host_rig.hpp"
#include "tests/support/kernel_habits.hpp"

namespace perfcore::testing {

TEST_CASE_METHOD(FakeHost, "The fake kernel writes what Linux was seen to") {
    const KernelHabit habit = GENERATE(from_range(kernel_habits));
    CAPTURE(habit.name);
    const std::uint32_t type = habit.block == "l3c"   ? FakeSysfs::l3c_type
                               : habit.block == "dmc" ? FakeSysfs::dmc_type
                                                      : FakeSysfs::ccpi2_type;
    {
        PerfUser user(kernel, type, 0, [&](Duration time) {
            clock.advance(time);
            kernel.switch_in(0);
        });
        habit.run(user);
    }
    const std::size_t writes = kernel.writes[type].size();
    CHECK((habit.or_more ? std::min(writes, habit.writes) : writes) == habit.writes);
}

}  // namespace perfcore::testing
