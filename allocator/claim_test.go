package allocator_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// runClaimStep runs one of these. A request uses claims with claims=UID,UID.
//
//	claim UID DEVICE=CPUS ... [ns=NAME] | ANNOTATION
//	forget-claim UID, groups
func (s *scenario) runClaimStep(words []string, annotation string) (told string) {
	switch words[0] {
	case "forget-claim":
		s.ForgetClaim(words[1])
	case "groups":
		for _, g := range s.Groups() {
			told += fmt.Sprintf("\n  %s node=%d socket=%d step=%d cpus=%s free=%s",
				g.Device, g.NUMANode, g.Socket, g.ThreadsPerCore, g.CPUs, s.FreeIn(g))
		}
	default:
		g, err := s.PlaceClaim(parseClaim(words, annotation))
		if refusal, refused := errors.AsType[*allocator.Refusal](err); refused {
			return fmt.Sprintf(" => refused, %s\n  %s", refusal.Reason, refusal.Message)
		}
		return " => " + s.describe(g)
	}
	return told
}

func parseClaim(words []string, annotation string) *allocator.Claim {
	c := &allocator.Claim{UID: words[1], Namespace: "default", Counts: map[string]int{}}
	c.Placement = must(config.ParsePlacement(annotation))
	for _, word := range words[2:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "":
		case "ns":
			c.Namespace = value
		default:
			c.Counts[key] = must(strconv.Atoi(value))
		}
	}
	return c
}

// A scheduler knows only a group's capacity and its step. All that it promises by those must be there.
func TestClaimsGetWhatASchedulerHasCounted(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		m := example.Generate(example.Shape{
			Sockets: 2, NodesPerSocket: 2, CachesPerSocket: 4, CoresPerSocket: 12, Threads: oneOf(r, 1, 2, 4),
		})
		a := newAllocator(t, m, fmt.Sprintf("pools: {claims: {type: exclusive, dra: true, count: %d, groupBy: %s}}",
			4*(2+r.IntN(4)), oneOf(r, "numa", "socket")))
		groups := a.Groups()
		counted := map[string]map[string]int{} // by claim and device
		for step := range 60 {
			uid := strconv.Itoa(r.IntN(8))
			a.ForgetClaim(uid)
			delete(counted, uid)
			group := oneOf(r, groups...)
			left := group.CPUs.Len()
			for _, counts := range counted {
				left -= counts[group.Device]
			}
			assert.Equal(t, fmt.Sprintf("the free CPUs at seed %d, step %d", seed, step), a.FreeIn(group).Len(), left)
			if left == 0 {
				continue
			}
			count := group.ThreadsPerCore * (1 + r.IntN(left/group.ThreadsPerCore))
			counted[uid] = map[string]int{group.Device: count}
			free := a.FreeIn(group)
			smt := oneOf(r, config.SMTWholeCores, config.SMTOnePerCore, config.SMTAny)
			placement := config.Placement{Pool: "claims", SMT: smt, L3: oneOf(r, config.L3Pack, config.L3Spread)}
			g, err := a.PlaceClaim(&allocator.Claim{UID: uid, Placement: placement, Counts: counted[uid]})
			assert.OK(t, err)
			assertWholeCoresOf(t, a.Layout(), g.CPUs().Or(g.IdleSiblings()), free, count)
		}
	}
}

func assertWholeCoresOf(t *testing.T, l *allocator.Layout, held, free bitset.Set, count int) {
	t.Helper()
	if held.Len() != count || !held.Within(free) || !l.WholeCores(held).Equal(held) {
		t.Fatalf("the claim holds %s; want whole cores of %s with %d CPUs", held, free, count)
	}
}
