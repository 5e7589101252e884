package config

import (
	"strings"
	"testing"
)

func TestANodesNumberIsAnsweredWithNear(t *testing.T) {
	_, err := ParsePlacement("{pool: shared, numa: 1}")
	if err == nil || !strings.Contains(err.Error(), "near") || strings.Contains(err.Error(), "spread") {
		t.Fatalf("got %v; want an error that suggests near, and not spread", err)
	}
}
