package config

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	data, err := os.ReadFile("../contrib/pools.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestSchemaAgreesWithParser(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range slices.AppendSeq(slices.Clone(goodFiles), maps.Keys(malformedFiles)) {
		var document any
		if err := yaml.Unmarshal([]byte(file), &document); err != nil {
			t.Fatal(err)
		}
		_, problems := Parse([]byte(file))
		good := slices.Contains(goodFiles, file)
		if err := schema.Validate(document); (err == nil) != good || (problems == nil) != good {
			t.Errorf("%q:\nschema: %v\nparser: %v", file, err, problems)
		}
	}
}

func TestSchemaHasEveryPoolKeyAndOptionValue(t *testing.T) {
	definitions := loadSchema(t).Definitions
	if got := slices.Sorted(maps.Keys(definitions["pool"].Properties)); !slices.Equal(got, slices.Sorted(slices.Values(poolKeys))) {
		t.Errorf("pool keys: got %v, want %v", got, poolKeys)
	}
	for key, want := range map[string][]string{"numa": numaNames, "l3": l3Names, "smt": smtNames, "memory": memoryNames} {
		got := definitions["placement"].Properties[key].Enum
		if !slices.EqualFunc(got, want, func(a any, b string) bool { return a == b }) {
			t.Errorf("%s: got %v, want %v", key, got, want)
		}
	}
}
