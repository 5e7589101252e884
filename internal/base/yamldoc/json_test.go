package yamldoc

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// surrogatePair is U+1F600 as encoders write it that keep to ASCII.
const surrogatePair = `\ud83d` + `\ude00`

func TestJSONIsReadAsJSON(t *testing.T) {
	const file = "{\n\t\"none\": null, \"n\": 1.10, \"<<\": true,\n\t\"key\": \"" + surrogatePair + "\\/\x7f\"\n}\n"
	for name, text := range map[string]string{
		"plain":        file,
		"a BOM":        "\ufeff" + file,
		"CRLF":         strings.ReplaceAll(file, "\n", "\r\n"),
		"a mark":       "--- " + file,
		"UTF-16":       inUTF16(t, unicode.LittleEndian, unicode.UseBOM, file),
		"two in a row": file + file,
	} {
		t.Run(name, func(t *testing.T) {
			var report Report
			documents := report.Parse([]byte(text))
			if len(documents) == 0 {
				t.Fatal(report.Problems)
			}
			fields := documents[0].Pick("key", "n", "none", "<<")
			assert.Equal(t, "the text", fields["key"].Text(), "\U0001f600/\x7f")
			assert.Equal(t, "its line", fields["key"].Line, 3)
			assert.Equal(t, "the number", fields["n"].Text(), "1.10")
			assert.Equal(t, "YAML's merge key", fields["<<"].Bool(), true)
			assert.Equal(t, "null", fields["none"].Present(), false)
			assert.Equal(t, "the problems", report.Problems, nil)
		})
	}
}

func TestBadJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "` + surrogatePair + "\",\n\"b\": 1 2}":    "{2 not valid JSON",
		"{\"a\": 1,\n\"a\": 2}":                           "{2 a: is already set on line 1",
		strings.Repeat("[", 65) + strings.Repeat("]", 65): "nest more than 64 deep",
	} {
		var report Report
		for _, document := range report.Parse([]byte(text)) {
			document.Entries()
		}
		assert.Mentions(t, fmt.Errorf("%v", report.Problems), want)
	}
}

func TestTooManyValuesAreRefusedBeforeAnyIsBuilt(t *testing.T) {
	for _, value := range []string{"a,", "- a\n", "a:\r", "- "} {
		data := []byte(strings.Repeat(value, MaxSeparators+1))
		var report Report
		allocations := testing.AllocsPerRun(1, func() { report.Parse(data) })
		assert.Mentions(t, fmt.Errorf("%v", report.Problems), "more than 1000000", "split the file")
		if allocations > 100 {
			t.Errorf("%q: %.0f allocations", value, allocations)
		}
	}
}
