#pragma once

#include "apps/command.h"
#include "jobs/inference/backbone_request.h"

/// The flags that passl_probe and passl_embed share.
namespace passl {

inline void add_backbone_flags(Command& command, BackboneRequest& backbone) {
  command.option("precision", backbone.precision, "of the backbone: fp32, bf16, fp16 or fp64");
  command.option("device", "NAME", backbone.device, "auto (the default), cpu, cuda or cuda:N");
  command.option("range", "LOW,HIGH", backbone.range,
                 "the 16-bit or float values that mean 0 and 1, if not the checkpoint's");
  command.share("max-unreadable", backbone.unreadable_share,
                "the share of the images that may be unreadable; by default a twentieth");
  command.flag("with-masks", backbone.takes_masks,
               "take files that are named like masks as images");
}

}  // namespace passl
