#pragma once

// The tables that both a bank and a whole description can have. Internal to the parser. In each, `n` is the
// counter of a bank, and nothing outside one.

#include "backends/described/description/layout.hpp"

namespace perfcore::described {

/// A bank's `select`, or a `[[filter]]`.
Select select_from(const Setting& table, std::optional<unsigned> n, Layout& layout,
                   const events::Catalog& catalog);

/// `keys` are any that the table may have beyond a step's.
Step step_from(const Setting& table, std::optional<unsigned> n, Layout& layout,
               std::vector<std::string> keys = {});
Sequence sequence_from(const Setting& parent, std::string_view key, std::optional<unsigned> n,
                       Layout& layout);

/// Refuses a table that has this key.
void forbid(const Setting& table, std::string_view key, std::string_view why);

}  // namespace perfcore::described
