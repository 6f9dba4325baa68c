package safety

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repository is the path of the checkout from this package.
const repository = "../../.."

func TestEveryPromiseNamesATestThatExists(t *testing.T) {
	var source strings.Builder
	for _, path := range repositoryFiles(t, ".", "_test.go") {
		source.WriteString(fileText(t, path))
	}

	page := fileText(t, repository+"/docs/internals/safety.md")
	names := regexp.MustCompile("`((?:Test|Fuzz)\\w+)`").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.True(t, strings.Contains(source.String(), "func "+name[1]+"("), "there is no %s", name[1])
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := repositoryFiles(t, "docs", ".md")
	for _, name := range []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"} {
		pages = append(pages, filepath.Join(repository, name))
	}
	for _, page := range pages {
		for _, link := range pageLinks(t, page) {
			_, err := os.Stat(link.path)
			if assert.NoError(t, err, "in %s", page) && link.anchor != "" {
				assert.Contains(t, anchors(t, link.path), link.anchor, "in %s", page)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	index := filepath.Join(repository, "docs", "README.md")
	listed := []string{index}
	for _, link := range pageLinks(t, index) {
		listed = append(listed, link.path)
	}
	assert.Subset(t, listed, repositoryFiles(t, "docs", ".md"))
}

// The first cell of each row quotes messages, with an ellipsis for each part that varies.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	literals := productStrings(t)
	page := fileText(t, repository+"/docs/troubleshooting.md")
	cells := regexp.MustCompile("(?m)^\\| (`.*?) \\|").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, cells)

	for _, cell := range cells {
		for _, message := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cell[1], -1) {
			parts := strings.Split(regexp.QuoteMeta(message[1]), "…")
			pattern := regexp.MustCompile(strings.Join(parts, ".*"))
			assert.True(t, pattern.MatchString(literals), "no string in the code reads %q", message[1])
		}
	}
}

// productStrings returns the string literals outside the tests and their kits, one on each line.
func productStrings(t *testing.T) string {
	var literals strings.Builder
	for _, path := range repositoryFiles(t, ".", ".go") {
		if strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/internal/test/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				literals.WriteString(text + "\n")
			}
		}
	}
	return literals.String()
}

// A pageLink leads to a file of the repository, and perhaps to a heading in it.
type pageLink struct {
	path   string
	anchor string
}

// pageLinks returns a page's links and images, but for those that lead to the web.
func pageLinks(t *testing.T, page string) []pageLink {
	var links []pageLink
	for _, match := range regexp.MustCompile(`(?:\]\(|src=")([^)"]+)`).FindAllStringSubmatch(fileText(t, page), -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		path, anchor, _ := strings.Cut(match[1], "#")
		link := pageLink{path: page, anchor: anchor}
		if path != "" {
			link.path = filepath.Join(filepath.Dir(page), path)
		}
		links = append(links, link)
	}
	return links
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	prose := regexp.MustCompile("(?ms)^```.*?^```$").ReplaceAllString(fileText(t, page), "")
	var names []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

// repositoryFiles returns the files below a folder of the repository whose names have a suffix.
func repositoryFiles(t *testing.T, folder, suffix string) []string {
	var paths []string
	err := filepath.WalkDir(filepath.Join(repository, folder), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	})
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func fileText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
