package koordinator

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// A strategy is the settings under one key of the ConfigMap. Strategies merge by being decoded
// over one another, where an absent field and null change nothing. So they have no pointers.
type strategy interface{ check() error }

const (
	// unset stands for no value, in an optional field of a strategy.
	unset = math.MinInt32
	// unbounded is the upper end of a range that has none.
	unbounded = math.MaxInt32

	secondsPerDay = 24 * 60 * 60
)

// A word is a string that inherits when it is empty.
type word string

func (w *word) UnmarshalText(text []byte) error {
	if len(text) > 0 {
		*w = word(text)
	}
	return nil
}

func within(name string, value, least, most int) error {
	switch {
	case least <= value && value <= most:
		return nil
	case most == unbounded:
		return fmt.Errorf("%s is %d; make it %d or more", name, value, least)
	}
	return fmt.Errorf("%s is %d; make it from %d to %d", name, value, least, most)
}

func unsetOrWithin(name string, value, least, most int) error {
	if value == unset {
		return nil
	}
	return within(name, value, least, most)
}

// oneOf passes an empty value.
func oneOf[Word ~string](name string, value Word, choices ...string) error {
	text := string(value)
	if text == "" || slices.Contains(choices, text) {
		return nil
	}
	return fmt.Errorf("%s: unknown value %s; %s", name, suggest.Quote(text), suggest.Fix(text, choices))
}

func optional(value int) *int {
	if value == unset {
		return nil
	}
	return &value
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
