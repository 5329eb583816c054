// Finds the platform devices that some description's [firmware] names.

#include <algorithm>

#include "backends/described/description/description.hpp"
#include "backends/described/description/firmware.hpp"
#include "backends/discovery/device_tree.hpp"
#include "backends/discovery/searches.hpp"
#include "base/data/shipped.hpp"
#include "base/data/toml_file.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::discovery {
namespace {

struct KnownDescription {
    std::string name_or_path;
    Setting file;
    described::Firmware firmware = described::firmware_from(file);
    described::Description typical = described::parse_description(file);
};

/// The site's come first, so that one can take the place of a shipped one.
std::vector<KnownDescription> known_descriptions(const Survey& survey, Findings& findings) {
    std::vector<KnownDescription> known;
    const auto attempt = [&](const auto& work) {
        try {
            work();
        } catch (const std::runtime_error& error) {
            findings.emplace_back(fmt::format("A description is left out. {}", error.what()));
        }
    };
    attempt([&] {
        for (const auto& path : data::toml_files_in(survey.sources().descriptions))
            attempt([&] { known.push_back({path, data::read_toml(path)}); });
    });
    for (const std::string& name : data::shipped_names("descriptions/"))
        known.push_back({name, data::shipped_file(fmt::format("descriptions/{}.toml", name))});
    return known;
}

/// What firmware says of a platform device.
struct PlatformDevice {
    explicit PlatformDevice(std::filesystem::path place)
        : folder(std::move(place)), names(compatibles_of(folder / "of_node")) {
        is_in_tree = !names.empty();
        if (const auto id = read_text(folder / "firmware_node/hid")) names.push_back(*id);
        // An ACPI device can have compatible strings too, which only its alias shows, as in of:NpmuTCa,bCa,c.
        const std::string alias = read_text(folder / "firmware_node/modalias").value_or("");
        if (!alias.starts_with("of:")) return;
        for (const std::string_view name : split_at('C', std::string_view(alias).substr(alias.find('T') + 1)))
            names.emplace_back(name);
    }

    bool is_any_of(const std::vector<std::string>& wanted) const {
        return std::ranges::find_first_of(names, wanted) != names.end();
    }
    std::vector<PhysicalRange> ranges(const Survey& survey) const {
        if (is_in_tree) return ranges_of(folder / "of_node");
        return {{survey.address_of_acpi_device(folder.filename()), ~std::uint64_t{0}}};
    }

    std::filesystem::path folder;
    std::vector<std::string> names;
    bool is_in_tree = false;
};

// The windows are in the order of the firmware's ranges. Which ones a device needs shows only in its
// registers.
void add_windows(const KnownDescription& description, const std::vector<PhysicalRange>& ranges,
                 Finding& finding) {
    finding.set_devmem_bus(ranges.empty() ? std::nullopt : std::optional(ranges.front().address));
    if (!ranges.empty() && ranges.front().bytes < description.typical.windows.front().bytes)
        finding.withhold(fmt::format("Its range has only {:#x} bytes, fewer than the description's window.",
                                     ranges.front().bytes));
    const Setting* const windows = description.file.find("windows");
    for (std::size_t nth = 1; windows != nullptr && nth < ranges.size() && nth <= windows->entries().size();
         ++nth) {
        finding.set("windows." + toml_string(windows->entries()[nth - 1].key()),
                    fmt::format(R"({{ type = "devmem", address = {:#x} }})", ranges[nth].address));
    }
}

Finding finding_for(const Survey& survey, const PlatformDevice& device, const KnownDescription& description,
                    std::vector<std::string>& names_taken) {
    Finding finding(fmt::format("Platform device {}.", device.folder.filename().native()));
    if (!description.firmware.note.empty()) finding.note(description.firmware.note);
    if (device.is_any_of(description.firmware.not_compatible))
        finding.withhold(
            "It is of a later version, which this description would count wrongly; write one for it.");
    std::vector<PhysicalRange> ranges;
    try {
        ranges = device.ranges(survey);
        if (ranges.empty()) finding.withhold("The device tree gives it no address.");
    } catch (const Refusal& refusal) {
        finding.withhold(refusal.what());
    }

    const auto socket = survey.socket_beside(device.folder);
    const described::Whereabouts whereabouts{socket.value_or(0), ranges.empty() ? 0 : ranges.front().address,
                                             names_taken};
    const std::string& pattern = description.typical.full_name;
    names_taken.push_back(
        described::name_from(pattern.empty() ? description.typical.name + "_{index}" : pattern, whereabouts)
            .value());
    finding.set_text("driver", "described");
    finding.set_text("description", description.name_or_path);
    if (!ranges.empty()) finding.set_text("name", names_taken.back());
    finding.set_socket(socket);
    add_windows(description, ranges, finding);
    if (const auto holder = survey.holder_of(device.folder)) finding.withhold(*holder);
    return finding;
}

}  // namespace

Findings find_described(const Survey& survey) {
    Findings findings;
    const auto known = known_descriptions(survey, findings);
    const auto folder = survey.sources().sysfs / "bus/platform/devices";
    std::vector<std::string> names_taken;
    for (const std::string& name : list_folder(folder)) {
        try {
            const PlatformDevice device(folder / name);
            const auto description = std::ranges::find_if(known, [&](const KnownDescription& each) {
                return device.is_any_of(each.firmware.compatible) || device.is_any_of(each.firmware.acpi_ids);
            });
            if (description != known.end())
                findings.push_back(finding_for(survey, device, *description, names_taken));
        } catch (const Refusal& refusal) {
            findings.emplace_back(refusal.what());
        }
    }
    if (names_taken.empty())
        findings.emplace_back(
            "None: no platform device has a compatible string or an ACPI id that a description names.");
    return findings;
}

}  // namespace perfcore::discovery
