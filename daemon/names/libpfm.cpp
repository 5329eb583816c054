#include "daemon/names/libpfm.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include <fmt/ranges.h>

#include "base/data/shipped.hpp"
#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

struct Encoding {
    pfm_err_t error = PFM_SUCCESS;
    perf_event_attr attr{};
    std::string in_full;  ///< such as "spr::INST_RETIRED:ANY:e=0:i=0:c=0"
};

struct UnitMask {
    std::string name;
    std::string description;
};

}  // namespace

class Libpfm::Library {
public:
    Library() {
        if (handle_ == nullptr || call<decltype(pfm_initialize)>("pfm_initialize") != PFM_SUCCESS) return;
        for (int number = 0; number < PFM_PMU_MAX; ++number) {
            pfm_pmu_info_t pmu{.size = sizeof pmu};
            if (call<decltype(pfm_get_pmu_info)>("pfm_get_pmu_info", static_cast<pfm_pmu_t>(number), &pmu) ==
                    PFM_SUCCESS &&
                pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE)
                pmus_.push_back(pmu);
        }
    }

    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library() {
        if (handle_ == nullptr) return;
        call<decltype(pfm_terminate)>("pfm_terminate");
        ::dlclose(handle_);
    }

    std::optional<events::Alias> find(const std::string& typed) const {
        const auto prefix = typed.find("::");
        std::string name = typed.substr(prefix == std::string::npos ? 0 : prefix + 2);
        // It writes these defaults in a full name, and then takes any mention of guests for a wish to count
        // them.
        if (name.ends_with(":mg=0:mh=1")) name.erase(name.rfind(":mg"));
        for (const pfm_pmu_info_t& pmu : pmus_) {
            if (prefix != std::string::npos && lower_case(typed.substr(0, prefix)) != pmu.name) continue;
            for (const pfm_event_info_t& event : events_of(pmu)) {
                if (lower_case(event.name) == lower_case(name.substr(0, name.find_first_of(":."))))
                    return find(pmu, event, name, typed);
            }
        }
        return std::nullopt;
    }

    std::vector<events::Alias> aliases() const {
        std::vector<events::Alias> all;
        for (const pfm_pmu_info_t& pmu : pmus_) {
            const auto add = [&](const std::string& name, std::string_view description) {
                if (const Encoding encoding = encode(pmu, name); encoding.error == PFM_SUCCESS)
                    all.push_back({.name = lower_case(name),
                                   .terms = terms_of(pmu, encoding),
                                   .description = std::string(trimmed(description))});
            };
            for (const pfm_event_info_t& event : events_of(pmu)) {
                const auto masks = masks_of(event);
                if (masks.empty()) add(event.name, event.desc);
                for (const UnitMask& mask : masks)
                    add(fmt::format("{}.{}", event.name, mask.name), mask.description);
            }
        }
        return all;
    }

private:
    template <typename Function, typename... Arguments>
    std::invoke_result_t<Function*, Arguments...> call(const char* name, Arguments... arguments) const {
        return reinterpret_cast<Function*>(::dlsym(handle_, name))(arguments...);
    }

    std::optional<events::Alias> find(const pfm_pmu_info_t& pmu, const pfm_event_info_t& event,
                                      const std::string& name, const std::string& typed) const {
        std::vector<std::string> masks;
        for (const UnitMask& mask : masks_of(event))
            masks.push_back(lower_case(fmt::format("{}.{}", event.name, mask.name)));
        const bool has_dot = name.find('.') != std::string::npos;
        // perf's `ocr.demand_data_rd.l3_miss` is one unit mask, and to libpfm4 its dots would separate two.
        std::string one_mask = lower_case(name);
        if (has_dot)
            std::replace(one_mask.begin() + static_cast<std::ptrdiff_t>(name.find('.')) + 1, one_mask.end(),
                         '.', '_');
        const Encoding encoding = encode(pmu, std::ranges::count(masks, one_mask) > 0 ? one_mask : name);

        // `L2_LINES_IN:I` has been read as an event with perf's modifier I, and would count all lines.
        const bool may_have_lost_mask =
            !has_dot && std::ranges::any_of(masks_of(event), [](const UnitMask& mask) {
                return mask.name.find_first_not_of("ukhIGHDeWpPSb") == std::string::npos;
            });
        if (may_have_lost_mask || encoding.error == PFM_ERR_UMASK)
            throw Refusal(EINVAL, "{} needs a unit mask after a dot; there are {}.", quote(typed),
                          fmt::join(masks, ", "));
        if (encoding.error == PFM_ERR_ATTR && name.find('=') == std::string::npos) return std::nullopt;
        if (encoding.error != PFM_SUCCESS) {
            throw Refusal(EINVAL, "libpfm4 cannot encode {}: {}.", quote(typed),
                          call<decltype(pfm_strerror)>("pfm_strerror", encoding.error));
        }
        const auto has = [&](const char* attribute) {
            return encoding.in_full.find(attribute) != std::string::npos;
        };
        if (encoding.attr.exclude_user || encoding.attr.exclude_kernel || has(":g=1") || has(":mg=1") ||
            lower_case(name).find(":mh=0") != std::string::npos)
            throw Refusal(EINVAL, "Say when {} is to count with perf's modifiers, such as :u, :k or :G.",
                          quote(typed));
        return events::Alias{.name = typed,
                             .terms = terms_of(pmu, encoding),
                             .in_libpfm_spelling = !has_dot || typed.find(':') != std::string::npos};
    }

    std::vector<pfm_event_info_t> events_of(const pfm_pmu_info_t& pmu) const {
        std::vector<pfm_event_info_t> all;
        for (int index = pmu.first_event; index != -1;
             index = call<decltype(pfm_get_event_next)>("pfm_get_event_next", index)) {
            pfm_event_info_t event{.size = sizeof event};
            if (call<decltype(pfm_get_event_info)>("pfm_get_event_info", index, PFM_OS_NONE, &event) ==
                PFM_SUCCESS)
                all.push_back(event);
        }
        return all;
    }

    std::vector<UnitMask> masks_of(const pfm_event_info_t& event) const {
        std::vector<UnitMask> masks;
        for (int index = 0; index < event.nattrs; ++index) {
            pfm_event_attr_info_t attribute{.size = sizeof attribute};
            const int error = call<decltype(pfm_get_event_attr_info)>("pfm_get_event_attr_info", event.idx,
                                                                      index, PFM_OS_NONE, &attribute);
            if (error == PFM_SUCCESS && attribute.type == PFM_ATTR_UMASK)
                masks.push_back({attribute.name, attribute.desc});
        }
        return masks;
    }

    Encoding encode(const pfm_pmu_info_t& pmu, const std::string& name) const {
        Encoding encoding;
        char* in_full = nullptr;
        pfm_perf_encode_arg_t request{.attr = &encoding.attr, .fstr = &in_full, .size = sizeof request};
        encoding.error = call<decltype(pfm_get_os_event_encoding)>(
            "pfm_get_os_event_encoding", fmt::format("{}::{}", pmu.name, name).c_str(),
            PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT, &request);
        const std::unique_ptr<char, void (*)(void*)> owner(in_full, std::free);
        if (owner) encoding.in_full = in_full;
        return encoding;
    }

    std::string terms_of(const pfm_pmu_info_t& pmu, const Encoding& encoding) const {
        constexpr std::uint64_t event_and_umask = 0xFFFF;
        std::uint64_t config = encoding.attr.config;
        std::uint64_t config1 = encoding.attr.config1;
        for (const Setting& model : corrections_.tables("model")) {
            if (std::ranges::count(model.at("pmus").list(), std::string_view(pmu.name), &Setting::text) == 0)
                continue;
            for (const Setting& event : model.at("events").entries()) {
                const auto wrong = event.integer_or<std::uint64_t>("libpfm4", 0, 0, INT64_MAX);
                if (!encoding.in_full.starts_with(fmt::format("{}::{}:", pmu.name, event.key())) ||
                    ((encoding.attr.config ^ wrong) & event_and_umask) != 0)
                    continue;
                // A threshold that the user has typed stays.
                const std::uint64_t bits = config == wrong ? ~std::uint64_t{0} : event_and_umask;
                config =
                    (config & ~bits) | (event.integer_or<std::uint64_t>("config", 0, 0, INT64_MAX) & bits);
                config1 = event.integer_or("config1", config1, 0, INT64_MAX);
            }
        }
        std::string terms = fmt::format("config={:#x}", config);
        if (config1 != 0) terms += fmt::format(",config1={:#x}", config1);
        if (const std::uint64_t config2 = encoding.attr.config2; config2 != 0)
            terms += fmt::format(",config2={:#x}", config2);
        return terms;
    }

    void* handle_ = ::dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
    Setting corrections_ = data::shipped_file("libpfm4.toml");
    std::vector<pfm_pmu_info_t> pmus_;
};

Libpfm::Libpfm() : library_(std::make_unique<Library>()) {}

Libpfm::~Libpfm() = default;

std::optional<events::Alias> Libpfm::find(std::string_view name) const {
    return library_->find(std::string(name));
}

std::vector<events::Alias> Libpfm::aliases() const { return library_->aliases(); }

}  // namespace perfcore::daemon
