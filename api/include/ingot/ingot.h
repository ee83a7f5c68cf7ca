// Ingot's C++17 interface: a header-only wrapper of c_api.h, whose rules on threads it shares.
// Failures throw ingot::Error.
#pragma once

#include "ingot/cpp/attention.h"
#include "ingot/cpp/cancellation.h"
#include "ingot/cpp/classifier.h"
#include "ingot/cpp/common.h"
#include "ingot/cpp/comparison.h"
#include "ingot/cpp/embedder.h"
#include "ingot/cpp/generator.h"
#include "ingot/cpp/group.h"
#include "ingot/cpp/mask_filler.h"
#include "ingot/cpp/model.h"
#include "ingot/cpp/multi_head_attention.h"
#include "ingot/cpp/profiler.h"
#include "ingot/cpp/reranker.h"
#include "ingot/cpp/rotary.h"
#include "ingot/cpp/session.h"
#include "ingot/cpp/tensor.h"
#include "ingot/cpp/tokenizer.h"
#include "ingot/cpp/tracer.h"
