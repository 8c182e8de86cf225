#include "app/server/graph_cache.h"

#include <utility>

namespace opscope::server {

std::vector<GraphFile> GraphCache::graphs_in(const Survey& survey) {
  std::map<std::string, Known> earlier = std::exchange(known_, {});
  return find_graphs(survey, [&](const Source& source) {
    const auto before = earlier.find(source.path);
    const bool is_same = before != earlier.end() && before->second.status == source.status;
    Known& file = known_[source.path];
    file = is_same ? before->second : Known{source.status, graphs_in_file(source)};
    return file.graphs;
  });
}

}  // namespace opscope::server
