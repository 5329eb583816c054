#pragma once

#include "base/file_descriptor.hpp"
#include "client/cli/exec/offer.hpp"
#include "perfcore/client.hpp"

namespace perfcore::cli::exec {

struct DirectResult {
    int error = 0;
    FileDescriptor descriptor;
};

/// Has the daemon make an open that the kernel has refused the process `caller`.
DirectResult open_direct(client::Client& daemon, const Offer& offer, Notes& notes, const preload::Open& open,
                         int caller, const FileDescriptor& leader);

}  // namespace perfcore::cli::exec
