// How the bytes of a YAML file become text, and what is said when they cannot.

#include "recipe/yaml.h"

#include "tests/support/files.h"

namespace passl::test {
namespace {

class YamlText : public testing::Test {
 protected:
  std::string parsed(const std::string& text) const {
    return to_yaml(read_yaml(scratch.write("r.yaml", text), "r.yaml"));
  }
  std::string refused(const std::string& text) const {
    return refusal([&] { parsed(text); });
  }
  static std::string little_endian(std::u16string_view text) {
    return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
  }

  Scratch scratch;
};

TEST_F(YamlText, MayBeUtf8OrUtf16WithCrlf) {
  for (const std::string& text :
       {std::string("\uFEFFa:\r\n  b: café\r\n"), std::string("a:\n  b:\tcafé # x\u00A0y\n"),
        little_endian(u"\uFEFFa:\r\n  b: café\r\n")}) {
    EXPECT_EQ(parsed(text), "a:\n  b: café\n") << text;
  }
}

TEST_F(YamlText, ATabInAnIndentIsNamedWithItsLine) {
  for (const char* text : {"a:\n\tb: 1\n", "a:\n\t- b\n", "a: 1\n\tb: 2\n"})
    EXPECT_THAT(refused(text), mentions("r.yaml:2", "indented with a tab")) << text;
  EXPECT_THAT(refused(little_endian(u"\uFEFFa:\n\tb: 1\n")), mentions("r.yaml:2", "with a tab"));
}

TEST_F(YamlText, ANoBreakSpaceOutsideQuotesIsNamedWithItsLine) {
  for (const char* text :
       {"a:\n\u00A0\u00A0b: 1\n", "a: 1\nb:\u00A02\nc: 3\n", "a: 1\nb: x\u00A0# note\n",
        "a:\n  -\u00A0b\n", "a: 1\nb: [1,\u00A02]\n", "a: 1\nb: &x\u00A02\n", "a: 1\nb: x\xA0\n"}) {
    EXPECT_THAT(refused(text), mentions("r.yaml:2", "no-break space")) << text;
  }
  EXPECT_THAT(refused(little_endian(u"\uFEFFa: 1\nb:\u00A02\nc: 3\n")),
              mentions("r.yaml:2", "no-break space"));
}

TEST_F(YamlText, ANoBreakSpaceInAValueSurvivesBeingWrittenAndRead) {
  const std::string written = to_yaml(parse_yaml("a: x\u00A0y", "a stored recipe"));
  EXPECT_EQ(read_yaml(scratch.write("r.yaml", written), "r.yaml").children.front().value,
            "x\u00A0y");
}

TEST_F(YamlText, OtherAccidentsAreNamed) {
  EXPECT_THAT(refused("# note\ra: 1\r"), mentions("r.yaml:1", "carriage return"));
  EXPECT_THAT(refused("```yaml\na: 1\n```\n"), mentions("r.yaml:1", "Markdown"));
}

}  // namespace
}  // namespace passl::test
