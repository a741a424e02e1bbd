// The viewer shows any file in each of its forms, or refuses it in one line, and no name becomes markup.
#include <algorithm>
#include <sstream>
#include <string_view>

#include "fuzz/target.hpp"
#include "view/frame_name.hpp"
#include "view/reports.hpp"

namespace llmkit_test {

void try_input(std::string_view input) {
  namespace view = llmkit_view;
  try {
    const view::profile source = view::parse_profile(input, "profile");
    view::notes caveats;
    const view::table alone = view::table_of(source, view::default_metrics(source), caveats);
    for (view::table shown : {alone, view::compare(alone, alone)}) {
      require(shown.rows.size() == source.frames.size());
      for (view::row& each : shown.rows) each.name = view::format_name(each.name, view::name_format::file_function);
      std::ostringstream tree;
      view::print_tree(tree, shown);
      require(std::ranges::count(tree.view(), '\n') == std::ssize(shown.rows) + 1);
      view::print_ranking(tree, shown);
      require(view::csv_of(shown).ends_with("\r\n"));
      require(view::html_of(shown, source, "title", caveats).find("<script") == std::string::npos);
    }
  } catch (const llmkit::file_error& error) {
    check_message(error);
  }
}

}  // namespace llmkit_test
