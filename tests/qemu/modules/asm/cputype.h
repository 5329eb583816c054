// Every CPU is in the first cluster of the first die.
#pragma once

#define read_cpuid_mpidr() 0
#define read_cpuid_part_number() 0
#define MPIDR_AFFINITY_LEVEL(mpidr, level) 0
#define MPIDR_MT_BITMASK 0
#define HISI_CPU_PART_TSV110 1
