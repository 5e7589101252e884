package node_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func (w *world) prepare(s step) error {
	claim := &workload.Claim{
		UID:       s.word(1),
		Name:      s.word(1),
		Namespace: s.option("ns", "default"),
		PodUIDs:   strings.Split(s.word(2), ","),
	}
	for _, word := range s.words {
		if device, count, _ := strings.Cut(word, "="); strings.HasPrefix(device, "cpudev") {
			claim.Results = append(claim.Results, workload.ClaimResult{Device: device, CPUs: must(strconv.Atoi(count))})
		}
	}
	if options := s.annotations["options"]; options != "" {
		claim.Options = must(config.ParseClaimOptions([]byte(options)))
	}
	if short := s.option("short", ""); short != "" {
		claim.Shortfalls = map[string]string{short: "pod " + short + " requests too little"}
	}
	prepared, err := w.node.Prepare(claim)
	if err != nil {
		return err
	}
	w.claims[claim.UID] = prepared
	w.say("%s", prepared.Variable())
	return nil
}

func (w *world) unprepare(uid string) {
	delete(w.claims, uid)
	w.node.Unprepare(uid)
}

func (w *world) listClaims() {
	for _, claim := range w.node.View().Claims {
		w.say("%s holds %s", claim.FullName(), claim.Grant.CPUs())
	}
}

func (w *world) restoreClaims() {
	for _, err := range w.node.RestoreClaims(slices.Collect(maps.Values(w.claims))) {
		assert.OK(w.t, err)
	}
}

// claimVariables have a value that is no claim's, since only their names may count.
func claimVariables(s step) (env []string) {
	for uid := range strings.SplitSeq(s.option("claims", ""), ",") {
		env = append(env, workload.ClaimVariablePrefix+uid+"=0-99")
	}
	return env
}
