// Package labtest ties a lab to the life of a test.
package labtest

import (
	"os"
	"testing"

	"github.com/corral-nri/corral/test/lab"
)

// Require skips the test for a missing prerequisite. In CI, where a skip would
// pass unseen, it fails instead.
func Require(t *testing.T, missing error) {
	t.Helper()
	switch {
	case missing == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("missing prerequisite: %v", missing)
	default:
		t.Skipf("missing prerequisite: %v", missing)
	}
}

// Options returns the environment's options, once they are known to be usable.
func Options(t *testing.T) lab.Options {
	t.Helper()
	opts, err := lab.OptionsFromEnv()
	if err != nil {
		t.Fatal(err)
	}
	Require(t, opts.Check())
	return opts
}

// New returns an empty lab that ends with the test, and shows its logs if the test fails.
func New(t *testing.T, opts lab.Options) *lab.Lab {
	t.Helper()
	l, err := lab.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(l.Logs())
		}
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}
