#pragma once

#include "apps/command.h"
#include "jobs/inference/backbone_request.h"

/// The flags that several commands share.
namespace passl {

/// Adds the flags that settle what a dataset leaves open.
inline void add_hint_flags(Command& command, DataHints& hints) {
  command.option("root", "DIR", hints.root, "the folder that holds the images of a list");
  command.option("label-column", "NAME", hints.label_column,
                 "a list's column of labels: its heading, or its number from 1");
  command.option("label-pattern", "REGEX", hints.label_pattern,
                 R"(finds the class in a file's name, as '^(\w+)\.' does in cat.12.jpg)");
}

/// Adds the flags that change which function the model computes.
inline void add_model_flags(Command& command, BackboneRequest& backbone) {
  command.optional_count("image-size", backbone.image_size,
                         "the input's side in pixels, if not the model's; its crop ratio is kept");
  command.optional_count("channels", backbone.channels,
                         "the number of bands to share a public RGB model's first layer among");
}

/// Adds those flags, and the ones for running the model.
inline void add_backbone_flags(Command& command, BackboneRequest& backbone) {
  add_model_flags(command, backbone);
  command.option("precision", backbone.precision, "of the backbone: fp32, bf16, fp16 or fp64");
  command.option("device", "NAME", backbone.device, "auto (the default), cpu, cuda or cuda:N");
  command.option("range", "LOW,HIGH", backbone.range,
                 "the 16-bit or float values that mean 0 and 1, if not the checkpoint's");
  command.share("max-unreadable", backbone.unreadable_share,
                "the share of the images that may be unreadable; by default a twentieth");
  command.flag("with-masks", backbone.takes_masks,
               "take files that are named like masks as images");
  add_hint_flags(command, backbone.hints);
}

}  // namespace passl
