package koordinator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A section is one key: the cluster's strategy over the defaults, and each entry's over that.
type section[S strategy] struct {
	present bool
	cluster S
	entries []entry[S]
	notes   []string
}

type entry[S strategy] struct {
	selector *selector
	merged   S
}

// merge returns the strategy of a node with some labels.
func (s section[S]) merge(defaults S, labels map[string]string) S {
	if !s.present {
		return defaults
	}
	for _, e := range s.entries {
		if e.selector.matches(labels) {
			return e.merged
		}
	}
	return s.cluster
}

// only makes one entry the whole cluster's.
func (s section[S]) only(i int) section[S] {
	if i < len(s.entries) {
		s.entries = []entry[S]{{selector: &selector{}, merged: s.entries[i].merged}}
	}
	return s
}

// update changes nothing on an error.
func (s *section[S]) update(data map[string]string, key string, defaults S) error {
	text, present := data[key]
	text = strings.TrimPrefix(text, "\ufeff")
	if !present || key == colocationKey && text == "" {
		*s = section[S]{}
		return nil
	}
	next, err := parseSection(key, []byte(text), defaults)
	if err != nil {
		return err
	}
	*s = next
	return nil
}

func parseSection[S strategy](key string, text []byte, defaults S) (section[S], error) {
	var envelope struct {
		ClusterStrategy             json.RawMessage
		NodeStrategies, NodeConfigs []json.RawMessage
	}
	if err := unmarshal(text, &envelope); err != nil {
		return section[S]{}, err
	}
	s := section[S]{present: true, cluster: defaults}
	cluster := envelope.ClusterStrategy
	entries := envelope.NodeStrategies
	if key == colocationKey { // it has the cluster's strategy at its top level
		cluster = text
		entries = envelope.NodeConfigs
	} else {
		s.notes = unknownFields(key, text, []byte("{}"), "clusterStrategy", "nodeStrategies")
	}
	if err := s.setCluster(cluster); err != nil {
		return section[S]{}, err
	}
	known, err := json.Marshal(defaults)
	if err != nil {
		return section[S]{}, err
	}
	s.notes = append(s.notes, unknownFields(key, cluster, known, "nodeConfigs")...)
	for i, raw := range entries {
		if err := s.addEntry(key, i+1, raw, known); err != nil {
			return section[S]{}, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return s, nil
}

func (s *section[S]) setCluster(raw []byte) error {
	if raw == nil {
		return nil
	}
	if err := unmarshal(raw, &s.cluster); err != nil {
		return err
	}
	return s.cluster.check()
}

func (s *section[S]) addEntry(key string, number int, raw, known []byte) error {
	var header struct{ NodeSelector *selector }
	if err := unmarshal(raw, &header); err != nil {
		return err
	}
	merged := s.cluster
	if err := unmarshal(raw, &merged); err != nil {
		return err
	}
	where := fmt.Sprintf("%s: entry %d", key, number)
	if err := merged.check(); err != nil {
		if key != colocationKey {
			return err
		}
		merged = s.cluster
		s.notes = append(s.notes, fmt.Sprintf("%s: its nodes get the cluster's strategy, since %v", where, err))
	}
	if !header.NodeSelector.wellFormed() {
		s.notes = append(s.notes, where+": its nodeSelector is missing or malformed, so it matches no node")
	}
	s.notes = append(s.notes, unknownFields(where, raw, known, "name", "nodeSelector")...)
	s.notes = append(s.notes, unknownSelectorFields(where, raw)...)
	s.entries = append(s.entries, entry[S]{selector: header.NodeSelector, merged: merged})
	return nil
}

// unknownSelectorFields matters since a selector whose only field is misspelt matches every node.
func unknownSelectorFields(where string, entry []byte) []string {
	var header struct{ NodeSelector json.RawMessage }
	if err := unmarshal(entry, &header); err != nil {
		return nil
	}
	return unknownFields(where+": nodeSelector", header.NodeSelector, []byte("{}"), "matchLabels", "matchExpressions")
}

// unknownFields tells of the fields of one JSON object that another lacks.
func unknownFields(where string, written, known []byte, besides ...string) []string {
	have := fieldsOf(written)
	want := fieldsOf(known)
	if want == nil {
		return nil
	}
	names := slices.AppendSeq(besides, maps.Keys(want))
	var notes []string
	for _, field := range slices.Sorted(maps.Keys(have)) {
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, field) })
		switch value := string(have[field]); {
		case at >= 0:
			notes = append(notes, unknownFields(where+": "+field, have[field], want[names[at]])...)
		case value != "null" && value != "{}":
			notes = append(notes, fmt.Sprintf("%s: %.80s has no effect in corral", where, field))
		}
	}
	return notes
}

// fieldsOf returns nil for anything but an object.
func fieldsOf(text []byte) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if err := unmarshal(text, &fields); err != nil {
		return nil
	}
	return fields
}
