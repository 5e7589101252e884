package config

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is an error or a warning about a pool file.
type Problem struct {
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

// String returns the message, after "line 3: " if the line is known.
func (p Problem) String() string {
	if p.Line == 0 {
		return p.Message
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Message)
}

// Problems is an error when any of its entries is not a warning.
type Problems []Problem

// Err returns the errors, one a line, or nil if there are only warnings.
func (ps Problems) Err() error {
	var lines []string
	for _, p := range ps {
		if !p.Warning {
			lines = append(lines, p.String())
		}
	}
	if lines == nil {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}
