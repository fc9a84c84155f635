// Lists of images, in the forms in which people save and type them.

#include "tests/support/files.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

class Lists : public testing::Test {
 protected:
  Lists() {
    for (const char* name : {"in/a b.png", "in/é,ü.jpg", "in/c.png"}) scratch.write(name, "");
  }

  std::unique_ptr<const Dataset> open(const std::string& text) const {
    return open_dataset(scratch.write("list.csv", text));
  }

  void expect_both_images(const Dataset& dataset, const std::string& text) const {
    ASSERT_EQ(dataset.size(), 2) << text;
    EXPECT_EQ(dataset.name(0), scratch / "in/a b.png") << text;
    EXPECT_EQ(dataset.name(1), scratch / "in/é,ü.jpg") << text;
    EXPECT_EQ(omitted_from(dataset), "") << text;
  }

  Scratch scratch;
};

TEST_F(Lists, BareNamesMayBeginWithTheirClassesFolder) {
  for (const char* name : {"all/n1/n1_7.JPEG", "all/n1/n1_8.JPEG", "all/n2/n2_7_b.JPEG"})
    scratch.write(name, "");
  Decoding decoding;
  decoding.hints.root = scratch / "all";
  const auto subset = open_dataset(scratch.write("few.txt", "n1_8.JPEG\nn2_7_b.JPEG\n"), decoding);
  ASSERT_EQ(subset->size(), 2);
  EXPECT_EQ(subset->name(1), scratch / "all/n2/n2_7_b.JPEG");
  EXPECT_THAT(classes_of(*subset), ElementsAre("n1", "n2"));
  // Names that all begin alike are an ordinary list, for which the one folder is found.
  const auto plain = open_dataset(scratch.write("one.txt", "n1_7.JPEG\nn1_8.JPEG\n"), decoding);
  EXPECT_THAT(plain->labels().classes, testing::IsEmpty());
}

std::string utf16(std::u16string_view text) {
  return "\xFF\xFE" + std::string(reinterpret_cast<const char*>(text.data()), 2 * text.size());
}

TEST_F(Lists, OfPathsAloneAreReadHoweverTheyWereSaved) {
  for (const std::string& text :
       {"in/a b.png\nin/é,ü.jpg"s, "\xEF\xBB\xBFin/a b.png\r\nin/é,ü.jpg\r\n"s,
        "in/a b.png\rin/é,ü.jpg\r"s, "# my files\n\n  in/a b.png  \n\n\"in/é,ü.jpg\"\n\n"s,
        "path\nin/a b.png\nin/é,ü.jpg\n"s, "\uFEFF# my files\nin/a b.png\nin/é,ü.jpg\n"s,
        "\uFEFF\"in/a b.png\"\n\uFEFFin/é,ü.jpg\n"s, "Scans, March\n\nin/a b.png\nin/é,ü.jpg\n"s,
        scratch / "in/a b.png\n" + scratch / "in/é,ü.jpg\n"}) {
    const auto dataset = open(text);
    expect_both_images(*dataset, text);
    EXPECT_THAT(dataset->labels().obstacle, mentions("label")) << text;
  }
}

TEST_F(Lists, WithLabelsAreReadHoweverTheyWereSaved) {
  for (
      const std::string& text :
      {"in/a b.png,3\n\"in/é,ü.jpg\",14\n"s, "in/a b.png 3\nin/é,ü.jpg 14\n"s,
       "3\tin/a b.png\n14\tin/é,ü.jpg\n"s,
       "sep=;\r\nLabel;File\r\n3;in/a b.png\r\n14;in/é,ü.jpg\r\n;\r\n;\r\n"s,
       "My scans,,\n,,\n,file,grade\n0,in/a b.png,3.0\n1,\"in/é,ü.jpg\",14.0\n"s,
       "id, path, notes, class\n7, in/a b.png, \"two\nlines, \"\"quoted\"\"\", 3\n8, \"in/é,ü.jpg\", , 14\n"s,
       "\uFEFFlabel\tfile\r\n3\tin/a b.png\r\n14\tin/é,ü.jpg\r\n"s,
       "My scans,\nin/a b.png,3\n\"in/é,ü.jpg\",14\n"s, "3;in/a b.png\n14;in/é,ü.jpg\n"s,
       "3,in/a b.png\n14,\"in/é,ü.jpg\"\n"s, "in/a b.png | 3\nin/é,ü.jpg | 14\n"s,
       "url;file;label\nhttp://x/a.png;in/a b.png;3\nhttp://x/b.png;in/é,ü.jpg;14\n"s,
       "in/a b.png\u00A0;\u00A03\nin/é,ü.jpg\u00A0;\u00A014\n"s}) {
    const auto dataset = open(text);
    expect_both_images(*dataset, text);
    EXPECT_THAT(classes_of(*dataset), ElementsAre("3", "14")) << text;
  }
}

TEST_F(Lists, SayWhatTheyCannotMakeSenseOf) {
  EXPECT_THAT(classes_of(*open("in/c.png,cat\nin/a b.png,\n")), testing::ElementsAre("cat", ""));
  EXPECT_THAT(open("file,age,site\nin/c.png,3,x\n")->labels().obstacle, mentions("the word label"));
  EXPECT_THAT(omitted_from(*open("in/c.png,1\nTotal,1\n")), mentions("line 2"));
  EXPECT_EQ(open("in/c.png\nin/gone.png\n")->size(), 2)
      << "a missing file is a bad image, not a bad list";
  EXPECT_THAT(refusal([&] { open("out/c.png\n"); }), mentions("list.csv", "out/c.png"));
  EXPECT_THAT(refusal([&] { open("Dear reader,\n"); }), mentions("list.csv", "neither"));
  EXPECT_THAT(refusal([&] { open("\r\n"); }), mentions("list.csv", "empty"));
  EXPECT_THAT(refusal([&] { open("path,label\n"); }), mentions("list.csv", "below its header"));
}

TEST_F(Lists, InOtherEncodingsAreRefusedWithTheCause) {
  const auto refused = [&](const std::string& text) { return refusal([&] { open(text); }); };
  EXPECT_THAT(refused(utf16(u"in/c.png\r\n")),
              mentions("list.csv:1", "UTF-16", "save it as UTF-8"));
  EXPECT_THAT(refused("in/c.png\nin/\xE9,\xFC.jpg\n"), mentions("list.csv:2", "Windows-1252"));
  EXPECT_THAT(refused("in/\xE9,\xFC.jpg\n"), mentions("list.csv", "Windows-1252"));
  EXPECT_THAT(refused("in\\c.png\n"), mentions("in\\c.png", "backslashes"));
  EXPECT_THAT(refused("in/c.png\nin\\c.png\n"), mentions("list.csv:2", "backslashes"));
  EXPECT_THAT(open("in/c.png,caf\xE9\n")->labels().obstacle, mentions("line 1", "UTF-8"));
}

TEST_F(Lists, TakePathsAsTheBytesThatTheyAre) {
  for (const std::string& name : {"in/caf\xE9.png"s, "in/back\\slash.png"s}) {
    const std::string path = scratch.write(name, "");
    EXPECT_EQ(open(name + "\n")->name(0), path);
  }
}

TEST_F(Lists, HaveOneFormWhicheverFilesExist) {
  scratch.write("x,y.png", "");
  EXPECT_THAT(refusal([&] { open("x,y.png\n"); }), mentions("split at ','", "quotes", "word path"));
  for (const char* settled : {"\"x,y.png\"\n", "path\nx,y.png\n"})
    EXPECT_EQ(open(settled)->name(0), scratch / "x,y.png") << settled;

  EXPECT_THAT(refusal([&] { open("3 in/c.png\n"); }), mentions("3 in/c.png", "add a header"));
  EXPECT_THAT(classes_of(*open("label path\n3 in/c.png\n")), ElementsAre("3"));

  EXPECT_THAT(refusal([&] { open("name,file\nsee.png,in/c.png\n"); }),
              mentions("Column 1", "word path"));
  EXPECT_EQ(open("name,path\nc.png,in/c.png\n")->name(0), scratch / "in/c.png");
}

TEST_F(Lists, MayNameFilesWithoutImageEndings) {
  scratch.write("in/IM1", "");
  scratch.write("IM2", "");
  for (const char* text :
       {"in/IM1,3\nIM2,14\n", "in/IM1 3\nIM2 14\n", "My scans\nlabel;file\n3;in/IM1\n14;IM2\n",
        "in/IM1,3\nin/c.png,14\n", "path,label\nIM2,3\nin/c.png,14\n"}) {
    EXPECT_THAT(classes_of(*open(text)), ElementsAre("3", "14")) << text;
  }
  EXPECT_EQ(open("IM2\nin/IM1\n")->size(), 2);
  EXPECT_THAT(refusal([&] { open("IM2\nin/c.png\n"); }), mentions("list.csv:1", "heading"));
}

TEST_F(Lists, LoseNoRowsToAnOpenQuote) {
  EXPECT_THAT(refusal([&] { open("in/c.png,a\nin/c.png,\"b\nin/c.png,c\n"); }),
              mentions("list.csv:2", "quote"));
}

TEST_F(Lists, AreNotMisledByOtherColumns) {
  EXPECT_THAT(open("in/c.png,,5\nin/c.png,cat,6\n")->labels().obstacle, mentions("the word label"));
  const auto masked = open("mask,image\nin/c.png,in/a b.png\n");
  EXPECT_EQ(masked->name(0), scratch / "in/a b.png");
  EXPECT_THAT(omitted_from(*masked), mentions("column 2 is used"));
  EXPECT_TRUE(masked->labels().classes.empty());
  EXPECT_TRUE(open("path,finding,x,y\nin/c.png,a,1,2\n")->labels().classes.empty());
  EXPECT_THAT(classes_of(*open("path\tlabel\n1\tin/c.png\t-2.0\n2\tin/c.png\t-2\n")),
              ElementsAre("-2", "-2"));
  EXPECT_THAT(omitted_from(*open("in/x.raw\nin/c.png\n")), mentions("line 1"));
  std::string numbered;
  for (int i = 0; i < 20; ++i) numbered += fmt::format("{},in/c.png\n", i);
  EXPECT_THAT(open(numbered)->labels().obstacle, mentions("its own value"));
}

TEST_F(Lists, RowsWithNaOrMinusOneOrNothingAreUnlabelled) {
  EXPECT_THAT(
      classes_of(*open("in/c.png,\nin/c.png,a\nin/c.png,NA\nin/c.png,-1.0\nin/c.png,None\n")),
      ElementsAre("", "a", "", "", "None"));
  EXPECT_THAT(classes_of(*open("in/c.png,1\nin/c.png,-1\n")), ElementsAre("1", "-1"));
}

TEST_F(Lists, SpellingsOfAClassAreOneUnlessOnlyTheirCaseDiffers) {
  EXPECT_THAT(
      open("in/c.png,cafe\u0301\nin/c.png,caf\u00e9\nin/c.png,07\nin/c.png,7\n")->labels().classes,
      ElementsAre("caf\u00e9", "07"));
  EXPECT_THAT(open("in/c.png,cat\nin/c.png,CAT\n")->labels().obstacle, mentions("'cat'", "'CAT'"));
  EXPECT_THAT(classes_of(*open("in/c.png,a\nin/c.png,A\n")), ElementsAre("a", "A"));
}

TEST_F(Lists, MayBeLong) {
  std::string text;
  for (int i = 0; i < 200'000; ++i) text += fmt::format("in/c.png,{}\r\n", i % 1000);
  const std::vector<std::string> classes = classes_of(*open(text));
  ASSERT_EQ(classes.size(), 200'000);
  for (int i = 0; i < 200'000; ++i) ASSERT_EQ(classes[i], std::to_string(i % 1000));
}

}  // namespace
}  // namespace passl::test
