// The names and layouts of bare files from Meta and from Paddle.

#include "weights/public/tensor_names.h"

#include <map>

#include "core/support/text.h"
#include "tests/support/files.h"
#include "weights/import/foreign_backbone.h"

namespace passl::test {
namespace {

WeightFile file_of_six_values(const std::vector<std::string>& names, bool is_from_paddle) {
  WeightFile file;
  for (const std::string& name : names)
    file.entries.push_back({name, {2, 3}, [] { return Values{1, 2, 3, 4, 5, 6}; }, is_from_paddle});
  return file;
}

TEST(TensorNames, MetasConvNeXtGetsTimms) {
  const std::map<std::string, std::string> timm_names{
      {"downsample_layers.0.1.bias", "stem.1.bias"},
      {"downsample_layers.3.0.weight", "stages.3.downsample.0.weight"},
      {"stages.0.0.dwconv.weight", "stages.0.blocks.0.conv_dw.weight"},
      {"stages.2.11.pwconv2.bias", "stages.2.blocks.11.mlp.fc2.bias"},
      {"stages.1.0.gamma", "stages.1.blocks.0.gamma"},
      {"stages.3.1.grn.gamma", "stages.3.blocks.1.mlp.grn.weight"},
      {"stages.3.1.norm.bias", "stages.3.blocks.1.norm.bias"},
      {"norm.weight", "head.norm.weight"}};
  std::vector<std::string> theirs{"model.head.weight"};
  std::vector<std::string> ours;
  for (const auto& [meta, timm] : timm_names) {
    theirs.push_back("model." + meta);
    ours.push_back(timm);
  }
  const WeightFile file = file_of_six_values(theirs, false);
  const FoundBackbone found = find_renamed_backbone(file).value_or(FoundBackbone{});
  EXPECT_EQ(names_in(with_timm_names(file, found).entries), ours);
}

TEST(TensorNames, PaddlesViTIsTransposedAndKeepsItsHeadsBesideIt) {
  const WeightFile file = file_of_six_values(
      {"momentum_encoder.0.patch_embed.proj.weight", "base_encoder.patch_embed.proj.weight",
       "base_encoder.blocks.0.mlp.fc1.weight", "base_encoder.head.0.weight"},
      true);
  const FoundBackbone found = find_renamed_backbone(file).value_or(FoundBackbone{});
  const WeightFile whole = with_heads_beside(with_timm_names(file, found), file, found);
  const std::unique_ptr<const ForeignBackbone> backbone = find_backbone(whole);
  EXPECT_EQ(backbone->prefix(), "base_encoder.");
  ASSERT_EQ(backbone->tensors().size(), 2);
  const WeightFile::Entry& weight = *backbone->tensors()[1];
  EXPECT_EQ(weight.shape, (Shape{3, 2}));
  EXPECT_EQ(weight.values(), (Values{1, 4, 2, 5, 3, 6}));
  EXPECT_FALSE(weight.is_from_paddle) << "it must not be transposed again";
  EXPECT_EQ(backbone->find_in_head("projector", 0, "weight"),
            whole.find("base_encoder.head.0.weight"));
}

}  // namespace
}  // namespace passl::test
