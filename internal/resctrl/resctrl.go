// Package resctrl gives each class of container its range of the L3 cache and its memory bandwidth.
package resctrl

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kfile"
)

const (
	// Mount is where the filesystem is, below the host's root.
	Mount       = "sys/fs/resctrl"
	groupPrefix = "corral-"
)

// Mask returns the ways of a range of a cache, and at least one.
func Mask(ways int, q config.CacheQoS) uint64 {
	start, end := (ways*q.StartPercent+99)/100, (ways*q.EndPercent+99)/100
	return 1<<end - 1<<min(start, end-1)
}

// Bandwidth returns the value for a percentage, where unlimited is that of no limit: 100 on Intel, 2048 on AMD.
func Bandwidth(percent, unlimited int) int {
	switch {
	case percent == 100:
		return unlimited
	case unlimited > 100:
		return percent * 16 / 10
	}
	return (percent + 9) / 10 * 10
}

// schemata rewrites the root group's, which lists every cache.
func schemata(root string, ways int, q config.CacheQoS) (text string) {
	for line := range strings.SplitSeq(root, "\n") {
		resource, domains, _ := strings.Cut(strings.TrimSpace(line), ":")
		var values []string
		for domain := range strings.SplitSeq(domains, ";") {
			id, value, _ := strings.Cut(domain, "=")
			if unlimited, err := strconv.Atoi(strings.TrimSpace(value)); resource == "MB" && err == nil && q.BandwidthPercent > 0 {
				values = append(values, fmt.Sprintf("%s=%d", id, Bandwidth(q.BandwidthPercent, unlimited)))
			} else if strings.HasPrefix(resource, "L3") {
				values = append(values, fmt.Sprintf("%s=%x", id, Mask(ways, q)))
			}
		}
		if values != nil {
			text += resource + ":" + strings.Join(values, ";") + "\n"
		}
	}
	return text
}

// Groups keeps one resctrl group for each class that has settings.
type Groups struct {
	HostRoot string
	applied  map[config.Class]config.CacheQoS
	members  map[string]config.Class
}

// Member is a container, whose threads are listed only if it has yet to join.
type Member struct {
	ID      string
	Class   config.Class
	Threads func() []string
}

func (g *Groups) path(parts ...string) string {
	return filepath.Join(append([]string{g.HostRoot, Mount}, parts...)...)
}

// Apply makes the groups those of the classes. Removing one returns its threads to the default group.
func (g *Groups) Apply(classes map[config.Class]config.ClassQoS, members []Member) error {
	wanted := map[config.Class]config.CacheQoS{}
	for class, q := range classes {
		if q.Cache != nil {
			wanted[class] = *q.Cache
		}
	}
	if g.applied == nil || !maps.Equal(wanted, g.applied) {
		if err := g.define(wanted); err != nil {
			return err
		}
		g.applied, g.members = wanted, nil
	}
	joined := map[string]config.Class{}
	for _, m := range members {
		if _, has := wanted[m.Class]; !has {
			continue
		}
		if joined[m.ID] = m.Class; g.members[m.ID] == m.Class {
			continue
		}
		for _, thread := range m.Threads() { // those made later inherit it
			if err := kfile.Write(g.path(groupPrefix+string(m.Class), "tasks"), thread); errors.Is(err, unix.ESRCH) {
				continue
			} else if err != nil {
				return err
			}
		}
	}
	g.members = joined
	return nil
}

func (g *Groups) define(wanted map[config.Class]config.CacheQoS) error {
	existing, _ := filepath.Glob(g.path(groupPrefix + "*"))
	for _, dir := range existing {
		if _, kept := wanted[config.Class(strings.TrimPrefix(filepath.Base(dir), groupPrefix))]; !kept {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	masks, _ := filepath.Glob(g.path("info/L3*/cbm_mask"))
	if masks == nil {
		return errors.New("resctrl is not mounted, or has no L3 cache")
	}
	text, err := kfile.Read(masks[0])
	all, parseErr := strconv.ParseUint(text, 16, 64)
	root, rootErr := kfile.Read(g.path("schemata"))
	err = errors.Join(err, parseErr, rootErr)
	for class, q := range wanted {
		if dir := g.path(groupPrefix + string(class)); err == nil {
			err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/schemata", []byte(schemata(root, bits.OnesCount64(all), q)), 0o644))
		}
	}
	return err
}
