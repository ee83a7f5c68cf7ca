// The C interface to mask fillers.
#include "text/mask_filler.h"

#include "api/boundary.h"
#include "api/handles.h"

using namespace ingot;

struct ingot_mask_filler {
  MaskFiller filler;
  std::vector<std::vector<MaskCandidate>> masks;
  std::vector<ingot_mask_candidate> candidates;  // these point into `masks`
};

ingot_status ingot_mask_filler_create(const ingot_model* model, ingot_mask_filler** filler) {
  return guarded([&] {
    required(filler, "filler");
    *filler = new ingot_mask_filler{MaskFiller(required(model, "model")->text_model())};
  });
}

void ingot_mask_filler_free(ingot_mask_filler* filler) { delete filler; }

ingot_status ingot_mask_filler_fill(ingot_mask_filler* filler, ingot_text text, size_t top_k,
                                    const ingot_mask_candidate** candidates, size_t* count) {
  return guarded([&] {
    required(candidates, "candidates");
    required(count, "count");
    ingot_mask_filler& self = *required(filler, "filler");
    self.masks = self.filler.fill(view_of(text), top_k);
    self.candidates.clear();
    for (size_t mask = 0; mask < self.masks.size(); ++mask) {
      for (const MaskCandidate& each : self.masks[mask]) {
        self.candidates.push_back({mask, each.id, lend_text(each.token), each.probability});
      }
    }
    *candidates = self.candidates.data();
    *count = self.candidates.size();
  });
}
