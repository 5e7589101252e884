//go:build cluster

package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/corral-nri/corral/test/cluster"
)

// A block is a fenced example of a page, with the mark that internal/testkit/docs describes.
type block struct{ mark, language, body string }

var fence = regexp.MustCompile("(?ms)^<!-- example: ([^\n]*) -->\n```(\\w+)\n(.*?)^```$")

// blocksOf returns the marked blocks of a text, with the cluster's node in place of the pages'.
func blocksOf(text string) (blocks []block) {
	for _, parts := range fence.FindAllStringSubmatch(text, -1) {
		body := strings.ReplaceAll(parts[3], "worker-1", cluster.Node)
		blocks = append(blocks, block{mark: parts[1], language: parts[2], body: body})
	}
	return blocks
}

// A reader types a page's commands, in a folder that has the repository's contrib.
type reader struct {
	*env
	folder string
	tag    string // of corral's image
}

func newReader(e *env) *reader {
	// The test's TempDir would be gone before the clean-ups that run in it.
	r := &reader{env: e, folder: e.Path(e.namespace), tag: "dev"}
	e.ok(os.Mkdir(r.folder, 0o755))
	e.ok(os.Symlink(filepath.Join(e.Repo, "contrib"), filepath.Join(r.folder, "contrib")))
	return r
}

func (r *reader) shell(script string) (string, error) {
	path := []string{filepath.Dir(r.Wrapper("kubectl")), filepath.Join(r.Repo, "bin"), os.Getenv("PATH")}
	return r.Run(r.ctx, "env", "--chdir", r.folder, "PATH="+strings.Join(path, ":"), "IMAGE=corral", "TAG="+r.tag,
		"sh", "-ec", script)
}

func (r *reader) follow(b block) {
	r.t.Helper()
	_, name, isFile := strings.Cut(b.mark, "save as ")
	switch {
	case isFile:
		r.ok(os.WriteFile(filepath.Join(r.folder, name), []byte(b.body), 0o644))
	case b.language == "console":
		r.replay(b.body)
	default:
		r.mustRun(b.body)
	}
}

func (r *reader) mustRun(script string) {
	r.t.Helper()
	_, err := r.shell("exec >&2\n" + script) // An error has only what went to stderr.
	r.ok(err)
}

// replay requires each command of a console block to print what the block shows, as soon as the cluster has caught up.
func (r *reader) replay(body string) {
	r.t.Helper()
	for _, exchange := range strings.Split("\n"+body, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(exchange, "\n")
		var printed string
		r.eventually(func() (err error) {
			printed, err = r.shell(command + " 2>&1 || true") // The page shows errors too.
			if err == nil && !patternOf(shown).MatchString(printed) {
				return fmt.Errorf("%s printed:\n%s\nand the page shows:\n%s", command, printed, shown)
			}
			return err
		})
		r.t.Logf("$ %s\n%s", command, printed)
	}
}

var numbers = regexp.MustCompile(`\d+([-,]\d+)*`)

// patternOf matches an output that differs from the one shown only by machine: in its numbers and its spacing.
// "…" stands for any text.
func patternOf(shown string) *regexp.Regexp {
	words := strings.Fields(numbers.ReplaceAllLiteralString(regexp.QuoteMeta(shown), numbers.String()))
	pattern := strings.ReplaceAll(strings.Join(words, `\s+`), "…", ".*")
	return regexp.MustCompile(`(?s)^\s*` + pattern + `\s*$`)
}
