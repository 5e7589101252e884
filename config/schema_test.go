package config

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	data, err := os.ReadFile("../contrib/pools.schema.json")
	assert.OK(t, err)
	var schema jsonschema.Schema
	assert.OK(t, json.Unmarshal(data, &schema))
	return &schema
}

func validate(t *testing.T, schema *jsonschema.Resolved, file string) error {
	t.Helper()
	var document any
	assert.OK(t, yaml.Unmarshal([]byte(file), &document))
	return schema.Validate(document)
}

func TestSchemaAgreesWithParser(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	check := func(file string, good bool) {
		schemaErr := validate(t, schema, file)
		if (schemaErr == nil) != good {
			t.Errorf("%q: the schema says %v", file, schemaErr)
		}
		_, problems := Parse([]byte(file))
		if (problems == nil) != good {
			t.Errorf("%q: the parser says %v", file, problems)
		}
	}
	for _, file := range slices.Concat(goodFiles, goodTuning) {
		check(file, true)
	}
	for _, bad := range slices.Concat(malformedFiles, malformedTuning) {
		check(bad.file, false)
	}
}

func TestSchemaHasEveryPoolKeyAndOptionValue(t *testing.T) {
	definitions := loadSchema(t).Definitions
	keys := slices.Sorted(maps.Keys(definitions["pool"].Properties))
	assert.Equal(t, "the keys of a pool", keys, slices.Sorted(slices.Values(poolKeys)))

	options := definitions["options"].Properties
	assert.Equal(t, "the options", slices.Sorted(maps.Keys(options)), slices.Sorted(slices.Values(annotationKeys)))
	for schema, want := range map[*jsonschema.Schema][]string{
		options["numa"]:           numaNames,
		options["l3"]:             l3Names,
		options["smt"]:            smtNames,
		options["memory"]:         memoryNames,
		options["scope"]:          scopeNames,
		definitions["memoryKind"]: kindNames,
		definitions["tuningName"]: tuningKeys,
	} {
		var got []string
		for _, value := range schema.Enum {
			got = append(got, value.(string))
		}
		assert.Equal(t, "the values", got, want)
	}
}
