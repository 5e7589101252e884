package docs

import (
	"errors"
	"flag"
	"fmt"
	"go/parser"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/corral-nri/corral/internal/cli"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const repository = "../../.."

var (
	update = flag.Bool("update", false, "rewrite the output in console blocks")

	fence    = regexp.MustCompile("(?ms)^(?:<!-- example: ([^\n]*) -->\n)? *(?:```|~~~)([^\n]*)\n(.*?)^ *(?:```|~~~)$")
	prompt   = regexp.MustCompile(`(?m)^\$ (.*)$`)
	poolFile = regexp.MustCompile(`(?m)^(dialects:|reserved:|pools:|rules:|colocation:|kind: ConfigMap)`)
	manifest = regexp.MustCompile(`(?m)^kind: `)
	warning  = regexp.MustCompile(`(?m)^Warnings|: warning: `)
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"corral": func() { os.Exit(cli.Main()) }})
}

func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	pages, err := filepath.Glob(repository + "/docs/*.md")
	assert.OK(t, err)
	for _, path := range append(pages, repository+"/README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			assert.OK(t, err)
			test(t, path, string(text))
		})
	}
}

func TestExamples(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		dir := folder(t.TempDir())
		updated := fence.ReplaceAllStringFunc(text, func(block string) string {
			parts := fence.FindStringSubmatch(block)
			mark := parts[1]
			language := parts[2]
			body := parts[3]
			actual := body
			var err error
			if language == "console" && (mark == "" || mark == "fails") {
				actual, err = dir.replay(body, mark == "fails")
			} else {
				err = dir.check(mark, language, body)
			}
			if err == nil && actual != body && !*update {
				err = fmt.Errorf("the output has changed; if it is right, run with -update:\n%s", actual)
			}
			if err != nil {
				above, _, _ := strings.Cut(text, block)
				t.Errorf("%s:%d: %v", path, 1+strings.Count(above, "\n"), err)
			}
			return strings.Replace(block, body, actual, 1)
		})
		if *update && updated != text && !t.Failed() {
			assert.OK(t, os.WriteFile(path, []byte(updated), 0o644))
		}
	})
}

func TestWrongExamplesFail(t *testing.T) {
	for _, example := range []struct{ mark, language, body string }{
		{"", "python", "pass"},
		{"", "yaml", "colour: red"},
		{"", "yaml", "pools: {rt: {}}"},
		{"", "yaml", "metadata:\n  annotations: {corral.nri.io/pod: nowhere}"},
		{"", "yaml", "metadata:\n  annotations: {corral.nri.io/container.other: exclusive}"},
		{"bad, save as good.yaml", "yaml", "pools: {}"},
		{"", "sh", "corral plan --nothing"},
		{"", "sh", "true"},
		{"", "go", "if {"},
		{"from LICENSE", "toml", "enable = true"},
		{"run by TestThatNobodyWrote", "sh", "true"},
		{"diagram", "sh", "true"},
	} {
		if folder(t.TempDir()).check(example.mark, example.language, example.body) == nil {
			t.Errorf("%q passes", example)
		}
	}
}

var markWithArgument = regexp.MustCompile(`^(save as|bad, save as|from|run by) (\S.*)`)

// A folder is where one page's examples run.
type folder string

func (f folder) check(mark, language, body string) error {
	var verb, argument string
	if m := markWithArgument.FindStringSubmatch(mark); m != nil {
		verb = m[1]
		argument = m[2]
	}
	switch {
	case verb == "from":
		source, err := os.ReadFile(filepath.Join(repository, argument))
		if err == nil && !strings.Contains(string(source), body) {
			return fmt.Errorf("this is not a part of %s", argument)
		}
		return err
	case verb == "run by":
		return findTests(strings.Fields(argument))
	case mark == "diagram" && language == "text":
		return nil
	case language == "yaml" && verb != "":
		return f.checkYAML(argument, body, verb == "bad, save as")
	case language == "yaml" && mark == "":
		return f.checkYAML("example.yaml", body, false)
	case language == "sh" && mark == "":
		_, err := f.run(body, false)
		return err
	case language == "go" && mark == "":
		_, err := parser.ParseExpr("func() {\n" + body + "}")
		return err
	}
	return fmt.Errorf("no check for a %q block with the mark %q; see the package comment", language, mark)
}

func (f folder) checkYAML(name, body string, bad bool) error {
	command := "corral plan --example --device gpu.nvidia.com=numa1 "
	if _, err := os.Stat(filepath.Join(string(f), "pools.yaml")); err == nil {
		command += "--config pools.yaml "
	}
	switch {
	case poolFile.MatchString(body):
		command = "corral check --example "
	case manifest.MatchString(body):
	case strings.HasPrefix(body, "metadata:"):
		body = strings.Replace(body, "metadata:\n", "metadata:\n  name: example\n", 1)
		body += "\nkind: Pod\nspec: {containers: [{name: app, resources: {requests: {cpu: 4}}}]}\n"
	default:
		return errors.New("this YAML is no pool file, manifest or metadata snippet")
	}
	if err := os.WriteFile(filepath.Join(string(f), name), []byte(body), 0o644); err != nil {
		return err
	}
	output, err := f.run(command+name, bad)
	if err == nil && !bad && warning.MatchString(output) {
		return errors.New(output)
	}
	return err
}

// replay returns a console block with the output that its commands give now.
func (f folder) replay(body string, fails bool) (actual string, err error) {
	for _, command := range prompt.FindAllStringSubmatch(body, -1) {
		output, runErr := f.run(command[1], fails)
		actual += command[0] + "\n" + output
		err = errors.Join(err, runErr)
	}
	return actual, err
}

// offline is the lines that an example may run: they neither change the host nor depend on it.
var offline = regexp.MustCompile(`^(#|corral (plan|check|topology|version|completion|help)\b)`)

func (f folder) run(script string, fails bool) (string, error) {
	for line := range strings.Lines(script) {
		if !offline.MatchString(line) {
			return "", fmt.Errorf("%q needs a host or a daemon; mark the block with the test that runs it", line)
		}
	}
	command := exec.Command("sh", "-ec", script)
	command.Dir = string(f)
	output, err := command.CombinedOutput()
	if (err != nil) != fails {
		return "", fmt.Errorf("%s: exit status %d:\n%s", script, command.ProcessState.ExitCode(), output)
	}
	return string(output), nil
}

func findTests(names []string) error {
	for _, name := range names {
		search := exec.Command("test", "-f", name, "-a", "-x", name)
		if strings.HasPrefix(name, "Test") {
			search = exec.Command("grep", "-rq", "--include=*_test.go", "^func "+name+"(", ".")
		}
		search.Dir = repository
		if search.Run() != nil {
			return fmt.Errorf("there is no test %s", name)
		}
	}
	return nil
}
