// Each node's text and token counts: those of its sequence, and the path that leads to the node.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/decode/drafts/draft_walker.hpp>

namespace llmkit::detail {

/// In scratch. A width is 0 if no stage reads such a copy. The nodes of a plain draft share one text.
struct path_copies {
  std::int64_t* texts = nullptr;
  std::uint32_t* counts = nullptr;
  int text_width = 0;
  int count_width = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t* text_of(const draft_table& drafts, draft_node at) const {
    return texts + (drafts.is_tree ? number_of(drafts, at) : at.sequence) * text_width;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* counts_of(const draft_table& drafts, draft_node at) const {
    return counts + number_of(drafts, at) * count_width;
  }

 private:
  LLMKIT_DETAIL_INLINE static std::int64_t number_of(const draft_table& drafts, draft_node at) {
    return at.sequence * drafts.nodes() + at.index;
  }
};

/// `parts` blocks for each node.
struct copy_paths_work {
  static constexpr int max_threads = 256;
  static constexpr int entries_each = 4096;
  static constexpr int most_parts = 32;

  draft_walker walker;
  path_copies copies;
  int parts = 1;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    let_next_kernel_start();
    const int nodes = walker.drafts.nodes();
    draft_node at{block / parts / nodes, block / parts % nodes};
    const sequence own(walker.state, at.sequence);
    const draft tree = walker.drafts[at.sequence];
    at.depth = tree.depth_of(at.index);
    if (!own.is_running() || at.depth < 0 || at.depth > walker.deepest) return;
    if (copies.text_width > 0 && (walker.drafts.is_tree || at.index == 0))
      copy_text(team, own, tree, at, block % parts);
    if (copies.count_width > 0) copy_counts(team, own, tree, at, block % parts);
  }

 private:
  /// Copies a part of the first `count` entries, and returns where that lies.
  template <class Team, class From, class T>
  LLMKIT_DETAIL_INLINE window copy_part(const Team& team, const From& from, int count, int part, T* to) const {
    const int each = (count + parts - 1) / parts;
    const int begin = smaller(part * each, count);
    const int end = smaller(begin + each, count);
    sweep<8>(team, end - begin, [&](int i) { return from[begin + i]; }, [&](int i, T entry) { to[begin + i] = entry; });
    return {begin, end - begin};
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void copy_text(const Team& team, const sequence& own, const draft& tree, draft_node at,
                                      int part) const {
    std::int64_t* text = copies.text_of(walker.drafts, at);
    const id_view so_far = own.tokens();
    copy_part(team, so_far, so_far.size(), part, text);
    if (part != 0) return;
    const auto put = [&](int node, int depth) {
      if (const int index = so_far.size() + depth - 1; index < copies.text_width) text[index] = tree.token(node);
    };
    if (!walker.drafts.is_tree) return for_each_index(team, tree.nodes() - 1, [&](int i) { put(i + 1, i + 1); });
    if (team.thread_rank() != 0) return;
    for (; at.index > 0; at.index = tree.parent(at.index)) put(at.index, at.depth--);
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void copy_counts(const Team& team, const sequence& own, const draft& tree, draft_node at,
                                        int part) const {
    std::uint32_t* counts = copies.counts_of(walker.drafts, at);
    const window copied = copy_part(team, own.counts(), copies.count_width, part, counts);
    team.sync();
    if (team.thread_rank() != 0) return;
    for (int node = at.index; node > 0; node = tree.parent(node)) {
      if (const int id = tree.token(node); id >= copied.start && id - copied.start < copied.width) ++counts[id];
    }
  }
};

}  // namespace llmkit::detail
