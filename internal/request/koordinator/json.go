package koordinator

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// unmarshal is json.Unmarshal, whose error for a value of the wrong type has JSON's words and not Go's.
func unmarshal(text []byte, value any) error {
	err := json.Unmarshal(text, value)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if !isMismatch {
		return err
	}
	where := "the value"
	if mismatch.Field != "" {
		where = asWritten(mismatch.Field, text)
	}
	return fmt.Errorf("%.80s must be %s, not a JSON %.40s", where, describeType(mismatch.Type), mismatch.Value)
}

// asWritten returns the last field of a path of Go's names, in the letter case that a text has it in.
func asWritten(path string, text []byte) string {
	name := path[strings.LastIndex(path, ".")+1:]
	key := regexp.MustCompile(`(?i)"(` + regexp.QuoteMeta(name) + `)"\s*:`)
	if match := key.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return name
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false without quotes"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "a whole number without quotes"
	case reflect.Uint8:
		return "a whole number from 0 to 255"
	case reflect.Float64:
		return "a number without quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Map:
		return "an object"
	case reflect.Struct:
		if !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
			return "an object"
		}
	}
	return "a string"
}
