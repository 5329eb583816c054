#pragma once

// The names that vendors give to events, which PMUs do not list themselves.
//
// They stand behind the PMUs' own names: first the tables in files, the last file first, then our drivers'
// tables, and then libpfm4. Nothing is read until a name is wanted that no PMU has, so a daemon that is only
// asked for `cycles` never pays for them. That takes too long for the loop, and any thread may do it.

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "daemon/names/event_tables.hpp"
#include "daemon/names/libpfm.hpp"
#include "proto/events/resolved_event.hpp"

namespace perfcore::daemon {

class VendorNames {
public:
    struct Pmu {
        events::NamedCatalog own;
        Cpu cpu{};  ///< any of its CPUs
        bool is_kernels = false;
    };

    /// `cpu_id` tells a CPU's model. The PMUs' catalogs must outlive this.
    VendorNames(std::vector<Pmu> pmus, std::vector<std::filesystem::path> folders,
                std::function<std::string(Cpu)> cpu_id, bool use_libpfm);
    VendorNames(const VendorNames&) = delete;
    VendorNames& operator=(const VendorNames&) = delete;
    ~VendorNames();

    /// For each PMU, in order. Of PMUs that share a table, only the first lists it.
    std::span<const events::NamedCatalog> catalogs() const { return catalogs_; }

    /// Whether the CPU has such an event, even if there is no PMU to count it.
    bool is_cpu_event(std::string_view name) const;
    /// Why files were left out, and their names if all were for other CPUs than ours.
    std::vector<std::string> mistakes() const;
    std::vector<std::string> for_other_cpus() const;

    /// The files will be read again.
    void forget() { stale_ = true; }
    /// Also gives their memory back. False if another thread is using them.
    bool try_to_release();

private:
    class Catalog;
    struct Tables;

    const Tables& tables() const;
    const Libpfm& libpfm() const { return libpfm_ ? *libpfm_ : libpfm_.emplace(); }
    std::optional<events::Alias> find(std::size_t pmu, std::string_view name) const;
    std::vector<events::Alias> aliases(std::size_t pmu) const;

    std::vector<Pmu> pmus_;
    std::vector<std::filesystem::path> folders_;
    std::function<std::string(Cpu)> cpu_id_;
    bool use_libpfm_;
    std::vector<std::unique_ptr<Catalog>> extended_;
    std::vector<events::NamedCatalog> catalogs_;

    mutable std::mutex mutex_;
    mutable std::atomic<bool> stale_ = true;
    mutable std::unique_ptr<Tables> tables_;
    mutable std::optional<Libpfm> libpfm_;
};

}  // namespace perfcore::daemon
