//go:build cluster

package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/guestcluster"
)

const (
	reservedCore = "reservedSystemCPUs: 0-1\n"
	staticPolicy = "cpuManagerPolicy: static\n" + reservedCore
)

func TestMigrationFromTheStaticPolicy(t *testing.T) {
	long(t)
	e := newEnv(t)
	e.ok(e.RestartKubelet(e.ctx, staticPolicy))
	t.Cleanup(func() { e.ok(e.RestartKubelet(e.ctx, "")) })
	db := e.run(podOf("db", "", container("app", "2")))
	pinned := e.firstCPUs(db)
	require.Equal(t, 2, pinned.Size())
	web := e.run(podOf("web", "", burstable("app")))
	shared := allCPUs.Difference(pinned)

	e.step("Install", func() { e.install("") })
	e.step("ThePodsStayWhereTheKubeletPutThem", func() {
		e.ok(e.checkOn(pinned, db, "app"))
		e.ok(e.checkOn(shared, web, "app"))
	})
	e.check("CorralSaysThatItStandsBack", func() {
		s := e.status()
		assert.Equal(e.t, "standing-back", s.Mode)
		assert.Contains(e.t, s.StandingBack, "static")
		assert.Contains(e.t, e.metrics(), `corral_mode{mode="standing-back"} 1`)
		e.waitNodeEvent("StandingBack")
	})
	e.check("DoctorInThePodSeesThePolicy", func() {
		findings := e.requireHostsAnswers()
		assert.True(e.t, slices.ContainsFunc(findings, func(found finding) bool {
			return found.Level != "ok" && strings.Contains(found.Message, "static")
		}), "%+v", findings)
	})
	e.check("APodThatAsksForCorralStaysOffTheNode", func() {
		asker := e.create(podOf("asker", "exclusive", container("app", "2")))
		defer e.remove(asker)
		e.waitEvent(asker, "FailedScheduling", "2 node(s) didn't match Pod's node affinity")
	})

	e.step("TheChartGetsThePoolFileThatDoctorPrints", func() {
		output, err := e.exec(e.daemon(), "corral", "corral", "doctor", "--migrate", "-o", "json")
		e.ok(err)
		var migration struct{ PoolFile string }
		e.ok(json.Unmarshal([]byte(output), &migration))
		file, err := e.Save(migration.PoolFile)
		e.ok(err)
		_, err = e.Helm(e.ctx, "upgrade", cluster.Release, e.tested().Chart, "--namespace", cluster.Namespace,
			"--reuse-values", "--set-file", `pools.pools\.yaml=`+file, "--wait")
		e.ok(err)
	})

	// The static policy gives a dead container's CPUs back only when it admits the next one.
	cache := e.run(podOf("cache", "", container("app", "2")))
	second := e.firstCPUs(cache)
	shared = shared.Difference(second)
	e.eventually(func() error { return e.checkOn(shared, web, "app") })
	watched := e.watch(web)

	e.step("CorralTakesOverOnceThePolicyIsNone", func() {
		e.ok(e.RestartKubelet(e.ctx, reservedCore))
		e.eventually(func() error {
			s := e.status()
			return errors.Join(equal("the mode", s.Mode, "active"), equal("connected", s.Connected, true))
		})
		assert.Equal(e.t, "0-1", e.status().Reserved)
	})
	e.check("NothingHasMoved", func() {
		e.ok(e.checkOn(pinned, db, "app"))
		e.ok(e.checkOn(second, cache, "app"))
		e.ok(e.checkOn(shared, web, "app"))
		e.requireUndisturbed(db, cache)
		watched.assertUnharmed()
	})
	e.check("DoctorPasses", e.assertHealthy)
	e.check("CorralPlacesTheNextPod", func() {
		e.remove(cache) // or the node has no room
		shared = shared.Union(second)
		grant := e.grant(e.run(podOf("next", "", container("app", "2"))), 2)
		require.True(e.t, grant.IsSubsetOf(shared), "%s was not free", grant)
		e.ok(e.checkOn(shared.Difference(grant), web, "app"))
	})
}

// waitNodeEvent waits for an event about the guest that is younger than corral's pod.
func (e *env) waitNodeEvent(reason string) {
	e.t.Helper()
	since := e.daemon().Metadata.CreationTimestamp
	e.eventually(func() error {
		var events struct {
			Items []struct{ LastTimestamp, EventTime time.Time }
		}
		selector := "involvedObject.name=" + guestcluster.Node + ",reason=" + reason
		e.ok(e.Get(e.ctx, "/api/v1/events?fieldSelector="+selector, &events))
		for _, event := range events.Items {
			if !event.LastTimestamp.Before(since) || !event.EventTime.Before(since) {
				return nil
			}
		}
		return fmt.Errorf("the guest has no new %s event", reason)
	})
}
