#include "sql/virtual_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "sql/functions.h"

namespace opscope::sql {
namespace {

using Binding = VirtualTables::Binding;

// A scan that leaves an option unset holds only the default's rows. So it must seem dearer than one
// scan for each branch of `_by = 'a' AND ... OR _by = 'b' AND ...`.
constexpr double kCostOfUnsetOption = 1e6;

struct VirtualTable : sqlite3_vtab {
  const Binding* binding = nullptr;
  // For each plan that SQLite has considered, the constraints that it passes, in order.
  std::vector<std::vector<Constraint>> plans;
};

struct VirtualCursor : sqlite3_vtab_cursor {
  std::unique_ptr<Cursor> rows;
  Options options;
  std::vector<Constraint> constraints;
};

// SQLite hands back the objects that it was given, as their bases.
// NOLINTBEGIN(*-static-cast-downcast)
VirtualTable& table_of(sqlite3_vtab* table) { return *static_cast<VirtualTable*>(table); }
VirtualCursor& cursor_of(sqlite3_vtab_cursor* cursor) {
  return *static_cast<VirtualCursor*>(cursor);
}
// NOLINTEND(*-static-cast-downcast)

const Binding& binding_of(sqlite3_vtab_cursor* cursor) { return *table_of(cursor->pVtab).binding; }

template <class Body>
int guarded(const Binding& binding, Body body) {
  try {
    return body();
  } catch (...) {
    binding.failure = std::current_exception();
    return SQLITE_ERROR;
  }
}

std::string declaration_of(const TableEntry& entry) {
  std::vector<std::string> columns;
  columns.reserve(entry.schema.columns.size() + entry.options.size());
  for (const Column& column : entry.schema.columns) {
    columns.push_back(fmt::format("\"{}\" {}", column.name, type_of(column.unit)));
  }
  for (const OptionSpec& option : entry.options) columns.push_back(column_of(option) + " HIDDEN");
  return fmt::format("CREATE TABLE x({})", join(columns, ", "));
}

int connect(sqlite3* database, void* context, int /*count*/, const char* const* /*words*/,
            sqlite3_vtab** made, char** /*message*/) {
  const auto& binding = *static_cast<const Binding*>(context);
  return guarded(binding, [&] {
    const int status = sqlite3_declare_vtab(database, declaration_of(binding.entry).c_str());
    if (status == SQLITE_OK) *made = new VirtualTable{{}, &binding};
    return status;
  });
}

std::optional<Constraint::Test> test_of(int op) {
  using enum Constraint::Test;
  if (op == SQLITE_INDEX_CONSTRAINT_EQ) return kEqual;
  if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE) return kAtLeast;
  if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE) return kAtMost;
  return std::nullopt;
}

bool is_in_order(const Plan& plan, const sqlite3_index_info& info) {
  const std::span wanted(info.aOrderBy, static_cast<size_t>(info.nOrderBy));
  const auto is_same = [](const auto& term, size_t column) {
    return term.desc == 0 && std::cmp_equal(term.iColumn, column);
  };
  return std::ranges::any_of(plan.orders, [&](const std::vector<size_t>& order) {
    return wanted.size() <= order.size() &&
           std::equal(wanted.begin(), wanted.end(), order.begin(), is_same);
  });
}

// The constraints that a table may use, and the place of each among SQLite's.
struct Offer {
  std::vector<Constraint> constraints;
  std::vector<int> places;
  std::set<size_t> options;  // The columns of those that it sets.
};

// Nothing if an option's value would have to come from a table that is read later.
std::optional<Offer> offer_in(sqlite3_index_info& info, size_t columns) {
  Offer offer;
  std::set<size_t> options_named;
  for (int i = 0; i < info.nConstraint; ++i) {
    const auto& term = info.aConstraint[i];
    const std::optional<Constraint::Test> test = test_of(term.op);
    if (!test || term.iColumn < 0) continue;
    if (sqlite3_stricmp(sqlite3_vtab_collation(&info, i), "BINARY") != 0) continue;
    const auto column = static_cast<size_t>(term.iColumn);
    if (column >= columns) {
      if (test != Constraint::Test::kEqual) continue;
      options_named.insert(column);
      // The first sets it, and SQLite tests any other against that.
      if (term.usable != 0 && !offer.options.insert(column).second) continue;
    }
    if (term.usable == 0) continue;
    offer.constraints.push_back({column, *test});
    offer.places.push_back(i);
  }
  if (options_named != offer.options) return std::nullopt;
  return offer;
}

int choose_plan(VirtualTable& table, sqlite3_index_info& info) {
  const TableEntry& entry = table.binding->entry;
  const size_t columns = entry.schema.columns.size();
  const auto is_used = [&](size_t column) {
    return ((info.colUsed >> std::min<size_t>(column, 63)) & 1U) != 0;
  };
  table.binding->data.expect(entry, is_used(columns - 1));
  const std::optional<Offer> offer = offer_in(info, columns);
  if (!offer) return SQLITE_CONSTRAINT;
  const auto& [offered, places, options_set] = *offer;
  const Plan plan = RunData::plan(entry, offered);
  std::vector<Constraint>& passed = table.plans.emplace_back();
  for (size_t i = 0; i < offered.size(); ++i) {
    const bool is_option = offered[i].column >= columns;
    if (!plan.uses[i] && !is_option) continue;
    passed.push_back(offered[i]);
    info.aConstraintUsage[places[i]] = {static_cast<int>(passed.size()),
                                        static_cast<unsigned char>(is_option)};
  }
  info.idxNum = static_cast<int>(table.plans.size() - 1);
  info.estimatedCost = plan.rows;
  for (size_t option = columns; option < columns + entry.options.size(); ++option) {
    if (is_used(option) && !options_set.contains(option)) info.estimatedCost *= kCostOfUnsetOption;
  }
  info.estimatedRows = static_cast<sqlite3_int64>(plan.rows);
  info.orderByConsumed = static_cast<int>(is_in_order(plan, info));
  return SQLITE_OK;
}

Value value_in(sqlite3_value* value) {
  switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
      return static_cast<std::int64_t>(sqlite3_value_int64(value));
    case SQLITE_FLOAT:
      return sqlite3_value_double(value);
    case SQLITE_TEXT:
      return bytes_in(value);
    case SQLITE_BLOB:
      return std::string_view();
    default:
      return {};
  }
}

int start_scan(VirtualCursor& cursor, int plan, sqlite3_value** values) {
  const VirtualTable& table = table_of(cursor.pVtab);
  const TableEntry& entry = table.binding->entry;
  const size_t columns = entry.schema.columns.size();
  Options options;
  cursor.constraints.clear();
  for (Constraint constraint : table.plans[static_cast<size_t>(plan)]) {
    sqlite3_value* value = *values++;
    if (constraint.column < columns) {
      constraint.value = value_in(value);
      cursor.constraints.push_back(constraint);
    } else if (sqlite3_value_type(value) != SQLITE_NULL) {
      options[entry.options[constraint.column - columns].name] = bytes_in(value);
    }
  }
  if (!cursor.rows || options != cursor.options) {
    cursor.rows = table.binding->data.open(entry, options);
    cursor.options = std::move(options);
  }
  cursor.rows->start(cursor.constraints);
  return SQLITE_OK;
}

struct ResultWriter {
  sqlite3_context* context;

  void operator()(std::monostate /*null*/) const { sqlite3_result_null(context); }
  void operator()(std::int64_t number) const { sqlite3_result_int64(context, number); }
  void operator()(double number) const { sqlite3_result_double(context, number); }
  void operator()(std::string_view text) const {
    sqlite3_result_text64(context, text.empty() ? "" : text.data(), text.size(), SQLITE_TRANSIENT,
                          SQLITE_UTF8);
  }
};

Value cell_of(const VirtualCursor& cursor, const TableEntry& entry, size_t column) {
  const size_t columns = entry.schema.columns.size();
  if (column < columns) return cursor.rows->value(column);
  const OptionSpec& option = entry.options[column - columns];
  const auto given = cursor.options.find(option.name);
  const std::string& text = given == cursor.options.end() ? option.fallback : given->second;
  const std::optional<double> number = parse_number<double>(text);
  return number && option.name != "match" ? *number : text_value(text);
}

// With no xCreate, each table exists under its module's name and takes no place in any schema.
sqlite3_module make_module() {
  sqlite3_module module{};
  module.xConnect = connect;
  module.xBestIndex = [](sqlite3_vtab* table, sqlite3_index_info* info) {
    return guarded(*table_of(table).binding, [&] { return choose_plan(table_of(table), *info); });
  };
  module.xDisconnect = [](sqlite3_vtab* table) {
    delete &table_of(table);
    return SQLITE_OK;
  };
  module.xOpen = [](sqlite3_vtab* /*table*/, sqlite3_vtab_cursor** made) {
    *made = new (std::nothrow) VirtualCursor{};
    return *made == nullptr ? SQLITE_NOMEM : SQLITE_OK;
  };
  module.xClose = [](sqlite3_vtab_cursor* cursor) {
    delete &cursor_of(cursor);
    return SQLITE_OK;
  };
  module.xFilter = [](sqlite3_vtab_cursor* cursor, int plan, const char* /*text*/, int /*count*/,
                      sqlite3_value** values) {
    return guarded(binding_of(cursor), [&] { return start_scan(cursor_of(cursor), plan, values); });
  };
  module.xNext = [](sqlite3_vtab_cursor* cursor) {
    return guarded(binding_of(cursor), [&] {
      cursor_of(cursor).rows->next();
      return SQLITE_OK;
    });
  };
  module.xEof = [](sqlite3_vtab_cursor* cursor) {
    return static_cast<int>(cursor_of(cursor).rows->at_end());
  };
  module.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* context, int column) {
    const Binding& binding = binding_of(cursor);
    return guarded(binding, [&] {
      std::visit(ResultWriter{context},
                 cell_of(cursor_of(cursor), binding.entry, static_cast<size_t>(column)));
      return SQLITE_OK;
    });
  };
  module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
    *id = cursor_of(cursor).rows->row_id();
    // SQLite merges the branches of an OR by id, and other options give other rows.
    for (const auto& [name, text] : cursor_of(cursor).options) {
      *id ^= static_cast<sqlite3_int64>((Hash{}(name) + mix_bits(Hash{}(text))) << 32U);
    }
    return SQLITE_OK;
  };
  return module;
}

}  // namespace

void VirtualTables::add_to(sqlite3* database) {
  static const sqlite3_module kModule = make_module();
  for (const TableEntry& entry : data_.entries()) {
    bindings_.push_back({data_, entry, failure_});
    if (sqlite3_create_module(database, entry.schema.name.c_str(), &kModule, &bindings_.back()) !=
        SQLITE_OK) {
      throw Error(sqlite3_errmsg(database));
    }
  }
}

void VirtualTables::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace opscope::sql
