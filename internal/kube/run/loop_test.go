package run

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// roundsOf returns the milliseconds at which a loop's rounds begin, in half a minute of a simulated clock.
// The first rounds fail, and the loop is woken once, after 25 s.
func roundsOf(t *testing.T, loop Loop, failures int) []int64 {
	var rounds []int64
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		start := time.Now()
		loop.Reconcile = func(context.Context) error {
			rounds = append(rounds, time.Since(start).Milliseconds())
			if len(rounds) <= failures {
				return errors.New("not yet")
			}
			return nil
		}
		var group Group
		group.Run(ctx, loop)
		time.Sleep(25 * time.Second)
		group.Wake()
		group.Wait()
	})
	return rounds
}

func TestWhenALoopReconciles(t *testing.T) {
	assert.Equal(t, "when woken", roundsOf(t, Loop{}, 0), []int64{0, 25000})
	assert.Equal(t, "by the clock", roundsOf(t, Loop{Every: 11 * time.Second}, 0), []int64{0, 11000, 22000, 25000})
	assert.Equal(t, "after its pause", roundsOf(t, Loop{Pause: 27 * time.Second}, 0), []int64{0, 27000})
}

func TestRetriesSlowDownAndSpreadOut(t *testing.T) {
	for pause, least := range map[time.Duration][]int64{
		0:           {250, 500, 1000, 2000, 4000},
		time.Second: {1000, 1000, 1000, 2000, 4000},
	} {
		rounds := roundsOf(t, Loop{Pause: pause}, 100)
		for i, shortest := range least {
			waited := rounds[i+1] - rounds[i]
			if waited < shortest || waited > 2*shortest {
				t.Errorf("with a pause of %s, retry %d came after %d ms; want %d to twice that", pause, i, waited, shortest)
			}
		}
		if slices.Equal(rounds, roundsOf(t, Loop{Pause: pause}, 100)) {
			t.Errorf("two loops retried in step, at %v", rounds)
		}
	}
}
