// Passes the cache's pages round the ring as they are stored, and attends to each rank's while the
// next are on their way. A row's softmax is carried along as its largest score and its total.
#include "engine/ring_attention.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

using cpu::AttentionStage;
using cpu::AttentionTiles;
using cpu::Word;

// Calls `visit(page)` for each of a rank's pages that some query needs. The first is always among
// them, since the others are stored relative to its anchor.
template <class Visit>
void for_each_sent_page(const RingSequence& sequence, int rank, const Visit& visit) {
  const int64_t first = sequence.cache->slots_before(rank, sequence.first_seen);
  const int64_t held = sequence.cache->held(rank);
  if (first == held) return;
  if (first >= kPageTokens) visit(0);
  for (int64_t page = first / kPageTokens; page < pages_for(held); ++page) visit(page);
}

}  // namespace

void RingAttention::run(const RingWork& work) {
  work_ = &work;
  make_room();
  store_keys();
  if (!work.replicated) {
    go_round();
    return write_results(own_states(0), 1);
  }
  attend_to_keys_of(group_.rank());
  // All merge in the order of the ranks, and so get the same bits.
  const std::span all = group_.gather({states_.data(), state_starts_.back() * sizeof(Word)});
  write_results(reinterpret_cast<Word*>(all.data()), group_.size());
}

cpu::AttentionSetting RingAttention::setting() const {
  return {precision_, true, runner_.threads(), std::ssize(work_->pieces)};
}

Word* RingAttention::own_states(size_t piece) const {
  return reinterpret_cast<Word*>(states_.data()) + state_starts_[piece];
}

cpu::PagedCache RingAttention::own_cache(size_t sequence) const {
  return {runner_.cache().of_layer(work_->layer), work_->sequences[sequence].cache->pages().data()};
}

void RingAttention::make_room() {
  format_.emplace(cpu::choose_arithmetic({}, setting()), work_->head_size, work_->value_size);
  for (const RingSequence& sequence : work_->sequences) {
    runner_.cache().reserve(work_->layer, page_words(), sequence.cache->pages());
  }
  state_starts_.assign(1, 0);
  for (const RingPiece& piece : work_->pieces) {
    const int64_t rows = piece.problem.queries * piece.problem.heads;
    state_starts_.push_back(state_starts_.back() + rows * state_words());
  }
  states_.reserve(state_starts_.back() * sizeof(Word));
  if (parts_.size() < work_->pieces.size()) parts_.resize(work_->pieces.size());
}

// A sequence's pieces may share a page, so one tile stores a key head of them all, in order.
void RingAttention::store_keys() {
  const std::span pieces(work_->pieces);
  const auto plan = [&](size_t index) {
    const bool is_first = index == 0 || pieces[index - 1].sequence != pieces[index].sequence;
    return Demand{is_first ? work_->kv_heads : 0,
                  cpu::AttentionScratch(*format_, 0, true).size * sizeof(Word)};
  };
  const auto store = [&](const Tile& tile, std::byte* /*handover*/) {
    const size_t sequence = pieces[tile.sequence].sequence;
    for (size_t i = tile.sequence; i < pieces.size() && pieces[i].sequence == sequence; ++i) {
      AttentionProblem problem = pieces[i].problem;
      problem.keys = pieces[i].new_slots.end;
      AttentionTiles(problem, setting(), cpu::AttentionBackend::tiled, pieces[i].new_slots.size())
          .run(AttentionStage::append, tile.index,
               {pieces[i].operands, own_cache(sequence), nullptr, tile.scratch});
      const int64_t rows = cpu::rows_of_key_head(problem);
      for (int64_t row = tile.index * rows; row < (tile.index + 1) * rows; ++row) {
        std::fill_n(own_states(i) + row * state_words(), cpu::kLineWords, 0.0F);
      }
    }
  };
  runner_.run(pieces.size(), TiledStage{plan, store});
}

void RingAttention::go_round() {
  const int ranks = group_.size();
  const auto bytes_of = [&](int rank) { return pages_sent_by(rank) * page_words() * sizeof(Word); };
  if (ranks > 1) {
    size_t most = 0;
    for (int rank = 0; rank < ranks; ++rank) most = std::max(most, bytes_of(rank));
    group_.reserve_ring(most);
    load_own_pages();
  }
  for (int step = 0, rank = group_.rank(); step < ranks; ++step) {
    const int coming = (rank + ranks - 1) % ranks;
    const bool passes = step + 1 < ranks;
    if (passes) group_.start_pass(bytes_of(rank), bytes_of(coming));
    attend_to_keys_of(rank);
    if (passes) group_.finish_pass();
    rank = coming;
  }
}

int64_t RingAttention::pages_sent_by(int rank) const {
  int64_t count = 0;
  for (const RingSequence& sequence : work_->sequences) {
    for_each_sent_page(sequence, rank, [&](int64_t /*page*/) { ++count; });
  }
  return count;
}

void RingAttention::load_own_pages() {
  pages_.clear();
  for (size_t index = 0; const RingSequence& sequence : work_->sequences) {
    const cpu::PagedCache cache = own_cache(index++);
    for_each_sent_page(sequence, group_.rank(),
                       [&](int64_t page) { pages_.push_back(cache.memory[cache.pages[page]]); });
  }
  auto* const buffer = reinterpret_cast<Word*>(group_.ring_front());
  runner_.run(1, TiledStage{[&](size_t /*sequence*/) { return Demand{std::ssize(pages_)}; },
                            [&](const Tile& tile, std::byte* /*handover*/) {
                              std::copy_n(pages_[tile.index], page_words(),
                                          buffer + tile.index * page_words());
                            }});
}

void RingAttention::attend_to_keys_of(int rank) {
  find_pages_of(rank);
  size_t most = 0;
  for (size_t i = 0; i < work_->pieces.size(); ++i) {
    const RingPiece& piece = work_->pieces[i];
    restrict_to(work_->sequences[piece.sequence].cache->stretches(rank), piece.problem,
                piece.operands, parts_[i]);
    most = std::max(most, parts_[i].size());
  }
  // A piece's parts add to the same states, so they take turns.
  for (size_t index = 0; index < most; ++index) attend_to_parts(index);
}

// Another rank's pages lie at the front of the ring, as `load_own_pages` put them.
void RingAttention::find_pages_of(int rank) {
  caches_.clear();
  if (rank == group_.rank()) {
    for (size_t i = 0; i < work_->sequences.size(); ++i) caches_.push_back(own_cache(i));
    return;
  }
  int64_t total = 0;
  for (const RingSequence& each : work_->sequences) total += pages_for(each.cache->held(rank));
  pages_.assign(total, nullptr);
  counting_.resize(total);
  std::iota(counting_.begin(), counting_.end(), 0);
  auto* next = reinterpret_cast<Word*>(group_.ring_front());
  for (Word** table = pages_.data(); const RingSequence& sequence : work_->sequences) {
    caches_.push_back({table, counting_.data()});
    for_each_sent_page(sequence, rank, [&](int64_t page) {
      table[page] = next;
      next += page_words();
    });
    table += pages_for(sequence.cache->held(rank));
  }
}

void RingAttention::attend_to_parts(size_t index) {
  const size_t pieces = work_->pieces.size();
  const auto has_part = [&](size_t piece) { return index < parts_[piece].size(); };
  const auto tiles_of = [&](size_t piece) {
    const AttentionProblem& problem = parts_[piece][index].problem;
    return AttentionTiles(problem, setting(), cpu::choose_backend(problem, setting()), 0);
  };
  shared_starts_.assign(1, 0);
  for (size_t piece = 0; piece < pieces; ++piece) {
    const size_t bytes = has_part(piece) ? tiles_of(piece).shared_bytes() : 0;
    shared_starts_.push_back(shared_starts_.back() + bytes);
  }
  const auto stage_of = [&](AttentionStage stage) {
    const auto plan = [&, stage](size_t piece) {
      if (!has_part(piece)) return Demand{};
      const AttentionTiles tiles = tiles_of(piece);
      return Demand{tiles.count(stage), tiles.scratch_bytes(), shared_starts_.back()};
    };
    const auto attend = [&, stage](const Tile& tile, std::byte* handover) {
      if (tile.thread == 0) group_.move_on();
      const size_t piece = tile.sequence;
      tiles_of(piece).run(stage, tile.index,
                          {parts_[piece][index].operands, caches_[work_->pieces[piece].sequence],
                           handover + shared_starts_[piece], tile.scratch, own_states(piece)});
    };
    return TiledStage{plan, attend};
  };
  runner_.run(pieces, stage_of(AttentionStage::attend), stage_of(AttentionStage::merge));
}

void RingAttention::write_results(Word* states, int64_t copies) {
  constexpr int64_t kRowsInATile = 256;
  const auto plan = [&](size_t piece) {
    const int64_t rows = cpu::rows_of_key_head(work_->pieces[piece].problem);
    return Demand{work_->kv_heads * divide_up(rows, kRowsInATile),
                  cpu::AttentionScratch(*format_, kRowsInATile, true).size * sizeof(Word)};
  };
  const auto write = [&](const Tile& tile, std::byte* /*handover*/) {
    const RingPiece& piece = work_->pieces[tile.sequence];
    const int64_t rows = cpu::rows_of_key_head(piece.problem);
    const int64_t blocks = tile.count / work_->kv_heads;
    const int64_t kv_head = tile.index / blocks;
    const Interval own = share_of(rows, tile.index % blocks, blocks);
    Word* const first =
        states + state_starts_[tile.sequence] + (kv_head * rows + own.begin) * state_words();
    cpu::attention_routines().finish({.problem = piece.problem,
                                      .operands = piece.operands,
                                      .format = *format_,
                                      .kv_head = kv_head,
                                      .rows = own,
                                      .scratch = tile.scratch,
                                      .carried = first},
                                     copies, state_starts_.back());
  };
  runner_.run(work_->pieces.size(), TiledStage{plan, write});
}

}  // namespace ingot
