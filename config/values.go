package config

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// optional returns nil for a key that is absent.
func optional[T any](v yamldoc.Value, read func(yamldoc.Value) T) *T {
	if !v.Present() {
		return nil
	}
	return new(read(v))
}

// readChoice returns "" for a key that is absent or wrong.
func readChoice[T ~string](v yamldoc.Value, choices ...T) T {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	at := v.Choice(names...)
	if at < 0 {
		return ""
	}
	return choices[at]
}

// readChoices reads one choice or a list of them, each once. It returns nil only for a key that is absent.
func readChoices[T ~string](v yamldoc.Value, choices ...T) []T {
	if !v.Present() {
		return nil
	}
	chosen := []T{}
	for _, item := range v.OneOrMore() {
		choice := readChoice(item, choices...)
		if choice != "" && !slices.Contains(chosen, choice) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

func intOr(v yamldoc.Value, absent, least, most int) int {
	if !v.Present() {
		return absent
	}
	return v.Int(least, most)
}

// parseDuration also takes "10 S".
func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
}

func durationOr(v yamldoc.Value, absent, least time.Duration) time.Duration {
	const most = 24 * time.Hour
	text, ok := v.Scalar("a duration such as 30s")
	if !ok {
		return absent
	}
	duration, err := parseDuration(text)
	if err != nil || duration < least || duration > most {
		v.Failf("must be a duration from %s to 24h, such as 30s, not %s", least, suggest.Quote(text))
	}
	return duration
}

func ratioOr(v yamldoc.Value, absent float64) float64 {
	text, ok := v.Scalar("a number")
	if !ok {
		return absent
	}
	return parseRatio(v, text)
}

func parseRatio(v yamldoc.Value, text string) float64 {
	ratio, err := strconv.ParseFloat(text, 64)
	finite := !math.IsNaN(ratio) && !math.IsInf(ratio, 0)
	if err != nil || !finite || ratio <= 0 {
		v.Failf("must be a number above 0, not %s", suggest.Quote(text))
	}
	return ratio
}
