package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, link := range relativeLink.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
			target := path
			anchor := link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
				continue
			}
			if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s has no heading for #%s", target, anchor)
			}
		}
	})
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme, err := os.ReadFile(repository + "/README.md")
	assert.OK(t, err)
	pages, err := filepath.Glob(repository + "/docs/*.md")
	assert.OK(t, err)
	for _, page := range pages {
		if name := filepath.Base(page); !strings.Contains(string(readme), "](docs/"+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func anchors(t *testing.T, path string) (all []string) {
	text, err := os.ReadFile(path)
	assert.OK(t, err)
	for _, h := range heading.FindAllStringSubmatch(string(text), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(h[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
