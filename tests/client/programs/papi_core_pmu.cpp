// PAPI counts nothing, not even for root, on a CPU that libpfm4 does not know. Preloaded, this shows it
// libpfm4's generic `perf` PMU as the CPU's, so that the tests of its software events run on any machine.

#include <dlfcn.h>
#include <perfmon/pfmlib.h>

extern "C" pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t* output) {
    const auto real = reinterpret_cast<decltype(&pfm_get_pmu_info)>(dlsym(RTLD_NEXT, "pfm_get_pmu_info"));
    const pfm_err_t result = real(pmu, output);
    if (result != PFM_SUCCESS) return result;
    if (output->type == PFM_PMU_TYPE_CORE) output->is_present = 0;
    if (pmu == PFM_PMU_PERF_EVENT) {
        output->type = PFM_PMU_TYPE_CORE;
        output->num_cntrs = 8;
    }
    return result;
}
