// Package check is the few assertions that tests share.
package check

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// OK ends the test on any error.
func OK(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Equal compares deeply.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

// Mentions wants an error with all of the words.
func Mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error with %q", err, word)
		}
	}
}

// Sample reads another project's file from ../shared/samples, or skips the test.
func Sample(t testing.TB, name string) []byte {
	t.Helper()
	root, err := os.Getwd() // under -trimpath, a source file does not know its folder
	OK(t, err)
	for !isModule(root) {
		if root = filepath.Dir(root); root == "/" {
			t.Fatal("the working directory is outside the checkout")
		}
	}
	data, err := os.ReadFile(filepath.Join(root, "../shared/samples", name))
	if err != nil {
		t.Skipf("the samples are not beside this checkout: %v", err)
	}
	return data
}

func isModule(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil
}
