// Lets a driver that expects a device tree take its device from ACPI, which announces it by the same name.
#pragma once

#include <linux/acpi.h>
#include <linux/acpi_iort.h>
#include <linux/msi.h>
#include <linux/of_irq.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>

#define CONFIG_OF 1
#undef of_match_ptr
#define of_match_ptr(table) (table)
#define of_device_get_match_data device_get_match_data
#define of_irq_get(node, index) platform_get_irq(pdev, index)
// The IORT would give the SMMU's model, and 0 is one without errata.
#define dev_get_platdata(device) (&(u32){0})
