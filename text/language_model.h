// A model that predicts each next token, with one caller's session and cache.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "engine/page_numbers.h"
#include "engine/token_session.h"
#include "text/generation_config.h"
#include "text/text_model.h"

namespace ingot {

// Each sequence holds cache pages, and more than this gain a processor nothing.
inline constexpr size_t kDefaultSequences = 32;

// What generating and scoring share. One thread uses it at a time.
class LanguageModel {
 public:
  // With a group, every rank does the same jobs, inside Group::call.
  explicit LanguageModel(std::shared_ptr<const TextModel> model, std::shared_ptr<Group> group = {});

  const TextModel& text() const { return *model_; }
  const GenerationConfig& config() const { return config_; }
  TokenSession& session() { return session_; }
  PageNumbers& pages() { return pages_; }
  // Use these and not the pages' own: a group's cache is freed too.
  void release(std::vector<int32_t>& pages);
  void release_all();
  Group* group() const;  // or null
  int64_t positions() const { return positions_; }
  int64_t vocabulary_size() const { return vocabulary_size_; }  // 0 if the graph does not say

  // It is cached if it can be. Otherwise each run takes a sequence from its start.
  TokenJob job_for(Readout readout) const;
  // Fails, naming the command to use instead, if a position can see later ones.
  void require_causal(const TokenJob& job) const;
  // A message calls a text by `noun` and its number, which counts from `first + 1`.
  std::vector<std::vector<int32_t>> encode(std::span<const std::string_view> texts,
                                           std::string_view noun, size_t first) const;
  // Fails on an id outside the vocabulary, and on more ids than positions, or than `pages` hold.
  void check_fits(std::span<const int32_t> ids, int64_t pages, std::string_view noun,
                  size_t number) const;

  // The most pages for a call that could use `wanted`: as many as hold `cache_tokens`, or for 0,
  // as many as fit in half of the spare memory. A group's are counted over all its ranks.
  int64_t page_limit(const TokenJob& job, size_t cache_tokens, int64_t wanted) const;

 private:
  int64_t own_page_limit(const TokenJob& job, size_t cache_tokens, int64_t wanted) const;

  std::shared_ptr<const TextModel> model_;
  TokenSession session_;
  PageNumbers pages_;
  GenerationConfig config_;
  size_t logits_;
  int64_t positions_ = 0, vocabulary_size_ = 0;
};

}  // namespace ingot
