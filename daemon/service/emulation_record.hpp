#pragma once

// An emulated machine ends with its process, and its models cannot be asked for their state. But all that
// happens on it, apart from its registers, follows from what it has been told and when. So a successor is
// given those requests, and makes them again at their times. Its devices start from reset.

#include <optional>
#include <string>
#include <vector>

#include "daemon/service/hardware.hpp"

namespace perfcore::daemon {

class EmulationRecord {
public:
    struct Request {
        Time time;
        std::string method;
        std::string params;  ///< JSON
    };
    struct WriteTimes {
        std::string pmu;
        Cpu cpu{};
        std::vector<Time> times;
    };
    struct Saved {
        std::vector<Request> requests;
        std::vector<WriteTimes> writes;
    };

    void add(Request request);
    /// Puts the writes that earlier daemons made before those that a model has seen.
    void add_earlier_writes(const std::string& pmu, Cpu cpu, std::vector<Time>& times) const;

    /// Refuses if there have been too many requests to keep.
    Saved save(const Hardware& hardware) const;
    /// The caller makes the requests.
    void restore(const Saved& saved);

private:
    std::vector<Request> requests_;
    bool overflowed_ = false;
    std::map<std::pair<std::string, Cpu>, std::vector<Time>> earlier_writes_;
};

}  // namespace perfcore::daemon
