#include "common/yaml.hpp"

#include "tests/support.hpp"

namespace lightbench {
namespace {

using ::testing::HasSubstr;
using testing::refusal;
using ::testing::StartsWith;

yaml::Node parsed(std::string text) { return yaml::Node::parse(File::from_bytes("a.yaml", std::move(text))); }

TEST(Yaml, ReadsAFileSavedOnWindows) {
    EXPECT_EQ(parsed("\xEF\xBB\xBFgap: 5 um\r\nname: x\r\n")["gap"].as<Length>().si(), 5e-6);
}

TEST(Yaml, ReadsTextPastedFromAPage) {
    EXPECT_EQ(parsed("a:\r\u00A0\u00A0gap:\u00A05 um\r")["a"]["gap"].as<Length>().si(), 5e-6);
}

TEST(Yaml, NamesTheLineAndTheNearestKey) {
    EXPECT_THAT(refusal([] { parsed("name: x\npich:\n  a: 1").allow_keys({"name", "pitch"}); }),
                StartsWith("a.yaml:2: unknown key 'pich'. Did you mean 'pitch'?"));
    EXPECT_THAT(refusal([] { parsed("a: 1\nb: 2\na: 3"); }), StartsWith("a.yaml:3: the key 'a' is repeated"));
    EXPECT_THAT(refusal([] { parsed("a: 1\ngap: 5")["gap"].as<Length>(); }),
                StartsWith("a.yaml:2: gap: '5' has no unit"));
    EXPECT_THAT(refusal([] { parsed("gap:\n\nb: 1")["gap"].text(); }), StartsWith("a.yaml:1: 'gap' has no value"));
}

TEST(Yaml, RefusesAliasesThatMultiplyOrLoop) {
    std::string text = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
    for (int level = 1; level < 12; ++level) {
        text += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
        for (int copy = 0; copy < 10; ++copy) text += "*a" + std::to_string(level - 1) + ", ";
        text += "]\n";
    }
    EXPECT_THAT(refusal([&] { parsed(text); }), HasSubstr("over a million values"));
    EXPECT_THAT(refusal([] { parsed("a: &a [*a]"); }), HasSubstr("inside what it repeats"));
}

TEST(Yaml, RepeatsAndMergesWhatAnAliasNames) {
    const yaml::Node root = parsed("a: &a {gap: 1 um, name: x}\nb: *a\nc: {name: y, <<: *a}\n");
    EXPECT_EQ(root["b"]["name"].text(), "x");
    EXPECT_EQ(root["c"].allow_keys({"gap", "name"})["gap"].as<Length>().si(), 1e-6);
    EXPECT_EQ(root["c"]["name"].text(), "y");
    EXPECT_EQ(root["c"].entries().size(), 2);
}

TEST(Yaml, NamesSlipsOfTyping) {
    using namespace std::string_literals;
    for (const std::string& text : {"note: \"a\nkeep_out: {}\n"s, "note: 'a\r\n\r\n"s, "\xFF\xFE'\0a\0\n\0"s})
        EXPECT_THAT(refusal([&] { parsed(text); }), HasSubstr("never closed")) << text;
    EXPECT_EQ(parsed("note: |\n  a\n")["note"].text(), "a\n");
    EXPECT_THAT(refusal([] { parsed("a: 1\nb:\n\tc: 1\n\td: 2\n"); }),
                StartsWith("a.yaml:3: this line is indented with a tab"));
    EXPECT_THAT(refusal([] { parsed("{a: 1},\n"); }), HasSubstr("a stray mark"));
    EXPECT_THAT(refusal([] { parsed("{a: 0,25}").allow_keys({"a"}); }), HasSubstr("decimal point"));
}

TEST(Yaml, KeepsTheFilesThatItNames) {
    const testing::ScratchFolder folder;
    folder.write("points.csv", "1");
    const File plan = File::read(folder.write("plan.yaml", "points: points.csv"));
    yaml::Node::parse(plan)["points"].file();
    std::filesystem::remove(folder.path() / "points.csv");
    EXPECT_EQ(yaml::Node::parse(FileSet(plan.set().contents()).open(plan.path()))["points"].file().bytes(), "1");
}

}  // namespace
}  // namespace lightbench
