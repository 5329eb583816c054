#include "client/cli/import/import.hpp"

#include <cstdlib>

#include <sys/stat.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "client/cli/common/arguments.hpp"
#include "client/cli/common/daemon.hpp"
#include "client/cli/import/conversion.hpp"
#include "client/metrics/facts.hpp"

namespace perfcore::cli {
namespace {

std::string this_cpu(const DaemonOptions& where) {
    if (const char* forced = std::getenv("PERF_CPUID"); forced != nullptr && *forced != '\0') return forced;
    const Daemon daemon(where);
    client::Client client(daemon.socket());
    if (std::string id = metrics::facts_of(client).cpuid.value_or(""); !id.empty()) return id;
    throw UsageError("The daemon cannot name one model for this machine's CPUs. Choose one with --model.");
}

void save(const std::filesystem::path& file, const char* what, const importer::Converted& converted) {
    ::umask(022);  // The daemon reads them as its own user.
    std::error_code error;
    if (create_directories(file.parent_path(), error); error) {
        throw Refusal(error.value(), "Cannot make {}: {}. Run it as root, or choose a folder with --output.",
                      quote(file.parent_path().native()), error.message());
    }
    replace_file(file, converted.text);
    fmt::print("{} of {} {} are in {}.\n", converted.written, converted.found, what, file.native());
    for (const std::string& remark : converted.remarks) fmt::print("  {}\n", remark);
}

}  // namespace

ImportOptions parse_import(const Arguments& arguments) {
    CLI::App app("Converts the events and metrics of perf's pmu-events JSON for one model of CPU.",
                 "perfcore import");
    app.footer(
        "perfcore import FOLDER, where that is tools/perf/pmu-events in Linux's source, or a folder within "
        "it.");
    ImportOptions options;
    add_text(app, "-m,--model", options.model,
             "Such as sapphirerapids or GenuineIntel-6-8F; the default is this machine's")
        ->type_name("NAME|CPUID");
    app.add_option("-o,--output", options.output,
                   "Where events.d and metrics.d are; the default is /etc/perfcored")
        ->type_name("FOLDER");
    const Arguments rest = parse_options(app, arguments);
    if (rest.empty())
        throw UsageError("Give perf's folder, as in 'perfcore import linux/tools/perf/pmu-events'.");
    options.folder = rest.front();
    refuse_extra(app, parse_options(app, {rest.begin() + 1, rest.end()}), 0);
    if (options.output.empty()) throw UsageError("--output needs a folder, such as '.'.");
    return options;
}

Ending run(const DaemonOptions& where, const ImportOptions& options) {
    const importer::Model model =
        importer::find_model(options.folder, options.model, [&] { return this_cpu(where); });
    const auto entries = importer::read_entries(model);
    const importer::Converted events = importer::convert_events(model, entries);
    const importer::Converted metrics = importer::convert_metrics(model, entries);
    save(options.output / "events.d" / (model.name + ".toml"), "events", events);
    save(options.output / "metrics.d" / (model.name + ".toml"), "metrics", metrics);
    fmt::print("They apply on a CPU of the model {}. A running perfcored reads them at its next reload.\n",
               model.name);
    return {};
}

}  // namespace perfcore::cli
