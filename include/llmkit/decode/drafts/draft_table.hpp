// The drafts of a batch, padded or back to back. Each is a tree, and a plain draft is one without branches.
//
// Node 0 is the sequence's last token. Each node has a row of the target's logits, which predicts the token after it.
#pragma once

#include <cstdint>
#include <llmkit/core/list.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <string_view>

namespace llmkit {

/// The most nodes in a tree, and so the most rows of logits that are verified at once for one sequence.
inline constexpr int max_tree_nodes = 256;

namespace detail {

/// Integers for each sequence: the rows of a matrix, or what `ragged` returns.
struct id_rows {
  input_array first;
  input_array offsets;  ///< Given if it is ragged.
  std::int64_t stride = 0;
  std::int64_t entry_stride = 1;
  int count = 0;
  int width = 0;  ///< Of the longest row.

  id_rows() = default;

  template <id_matrix View>
  id_rows(const View& view)
      : first(array_ref<typename View::element_type>{view.data_handle(), trusted_size}),
        stride(static_cast<std::int64_t>(view.stride(0))),
        entry_stride(static_cast<std::int64_t>(view.stride(1))),
        count(input_array::saturate(view.extent(0))),
        width(input_array::saturate(view.extent(1))) {}

  [[nodiscard]] LLMKIT_HOST_DEVICE bool is_ragged() const { return offsets.given(); }
  [[nodiscard]] std::int64_t total() const { return is_ragged() ? first.size() : std::int64_t{count} * width; }

  /// The entries in the rows before it.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int entries_before(int row) const {
    return is_ragged() ? offsets.read<int>(row) : row * width;
  }

  /// It is not `given` if its offsets are faulty.
  [[nodiscard]] LLMKIT_DETAIL_INLINE input_array operator[](int row) const {
    if (!is_ragged()) return first.slice(row * stride, width);
    const int begin = offsets.read<int>(row);
    const int end = offsets.read<int>(row + 1);
    const bool is_sound = begin >= 0 && begin <= end && end <= first.size() && end - begin <= width;
    return first.slice(is_sound ? begin : 0, is_sound ? end - begin : 0).given_if(is_sound);
  }

  void check(call_checker& call, std::string_view name) const {
    if (!first.given()) refuse(name, " was left out; give rows(data, batch, width) or ragged(data, offsets, longest)");
    check_shape(name, count, width);
    if (is_ragged()) {
      call.reads(name, first, first.size());
      call.reads(text_of(name, ": offsets"), offsets, offsets.size());
    } else {
      require_plain_rows(name, count, width, stride, entry_stride);
      call.reads(name, *this);
    }
  }

  [[nodiscard]] region memory() const { return {first.data(), first.element_bytes(), count, width, stride}; }
};

/// One sequence's draft. It has no nodes if its offsets are faulty.
class draft {
 public:
  /// Without `parents`, the tokens are those of the nodes from 1 on.
  LLMKIT_DETAIL_INLINE draft(input_array tokens, input_array parents, bool is_tree)
      : tokens_(tokens), parents_(parents), is_tree_(is_tree) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE int nodes() const {
    return tokens_.size() + (is_tree_ || !tokens_.given() ? 0 : 1);
  }

  /// Negative for padding. A plain draft's node 0 has none.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int token(int node) const {
    return input_array::saturate(static_cast<std::int64_t>(tokens_.read<std::uint64_t>(is_tree_ ? node : node - 1)));
  }

  /// In a plain draft, the token that follows the node. It is negative if none does.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int token_after(int node) const {
    return !is_tree_ && node + 1 < nodes() ? token(node + 1) : -1;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int parent(int node) const {
    return is_tree_ ? parents_.read<int>(node) : node - 1;
  }

  /// -1 if no walk can reach the node.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int depth_of(int node) const {
    if (node >= nodes()) return -1;
    int depth = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (; node > 0; ++depth) {
      const int above = parent(node);
      if (token(node) < 0 || !precedes(above, node)) return -1;
      node = above;
    }
    return depth;
  }

  /// Collective. Whether it has a root, and each node but padding comes after its parent.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_sound(const Team& team) const {
    if (!is_tree_) return nodes() > 0;
    bool is_faulty = nodes() == 0;
    for_each_index(team, nodes(), [&](int node) {
      const int above = parent(node);
      is_faulty |= token(node) >= 0 && (node == 0 ? above != -1 : !precedes(above, node));
    });
    return !team.any(is_faulty);
  }

  /// Collective. The node's first child that holds `id`, or -1.
  template <class Warp>
  [[nodiscard]] LLMKIT_DETAIL_INLINE int child_holding(const Warp& warp, int node, int id) const {
    if (!is_tree_) return token_after(node) == id ? node + 1 : -1;
    int from_end = 0;
    for_each_index(warp, nodes() - node - 1, [&](int i) {
      const int other = node + 1 + i;
      const int above = parent(other);
      if (token(other) == id && above == node) from_end = larger(from_end, nodes() - other);
    });
    from_end = static_cast<int>(warp.max_word(static_cast<std::uint32_t>(from_end)));
    return from_end > 0 ? nodes() - from_end : -1;
  }

 private:
  LLMKIT_DETAIL_INLINE static bool precedes(int above, int node) { return above >= 0 && above < node; }

  input_array tokens_;
  input_array parents_;
  bool is_tree_;
};

struct draft_table {
  id_rows tokens;
  id_rows parents = {};
  bool is_tree = false;

  [[nodiscard]] LLMKIT_HOST_DEVICE int sequences() const { return tokens.count; }

  /// The most that a draft may have.
  [[nodiscard]] LLMKIT_HOST_DEVICE int nodes() const { return tokens.width + (is_tree ? 0 : 1); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE draft operator[](int row) const { return {tokens[row], parents[row], is_tree}; }

  /// A node's row in the target's logits, or in the draft model's, which lack that of each draft's last node.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int row_of(int sequence, int node, bool of_draft_model) const {
    return tokens.entries_before(sequence) + (is_tree || of_draft_model ? 0 : sequence) + node;
  }

  [[nodiscard]] std::int64_t rows(bool of_draft_model) const {
    return tokens.total() + (is_tree || of_draft_model ? 0 : sequences());
  }

  void check(call_checker& call) const {
    tokens.check(call, is_tree ? "the tree's tokens" : "drafts");
    if (std::int64_t{sequences()} * nodes() > max_count) {
      refuse(sequences(), " sequences may have ", nodes(), " rows of logits each; the most in all is ", max_count);
    }
    if (!is_tree) return;
    if (nodes() > max_tree_nodes) refuse("a tree has ", nodes(), " nodes; the most is ", max_tree_nodes);
    if (parents.first.given() && (parents.count != tokens.count || parents.width != tokens.width ||
                                  parents.total() != tokens.total() || parents.offsets != tokens.offsets)) {
      refuse("the tree's parents have another shape than its tokens, which are ", tokens.count, " rows of ",
             tokens.width, tokens.is_ragged() ? " at most; give both the same offsets" : "");
    }
    parents.check(call, "the tree's parents");
  }
};

}  // namespace detail

/// What `ragged` returns.
using ragged_rows = detail::id_rows;

/// Rows of ids that lie back to back: row `r` is `ids[offsets[r]]` up to, but not including, `ids[offsets[r + 1]]`.
/// The offsets are read when the operation runs. No row has more than `longest` ids.
template <detail::sized_array_like Ids, detail::sized_array_like Offsets>
  requires detail::wide_integer<detail::element_of<Ids>> && detail::wide_integer<detail::element_of<Offsets>>
ragged_rows ragged(Ids&& ids, Offsets&& offsets, std::int64_t longest) {
  ragged_rows made;
  made.first = detail::input_array(detail::as_array(ids));
  made.offsets = detail::input_array(detail::as_array(offsets));
  if (made.offsets.size() == 0)
    detail::refuse("ragged: offsets is empty; it must have one more entry than there are rows");
  if (longest < 0) detail::refuse("ragged: longest is ", longest, "; it must be 0 or more");
  made.count = made.offsets.size() - 1;
  made.width = detail::input_array::saturate(detail::larger<std::int64_t>(longest, 1));
  return made;
}

}  // namespace llmkit
