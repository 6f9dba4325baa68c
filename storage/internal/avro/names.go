package avro

import "maps"

// IDsByName returns the ids of the fields at any depth. Of several with one name, the last counts.
func (s *Schema) IDsByName() map[string]int {
	ids := map[string]int{}
	for _, child := range s.children {
		maps.Copy(ids, child.IDsByName())
		if s.kind == record {
			ids[child.Name] = child.id
		}
	}
	return ids
}

// WithIDs returns a copy of s in which each field, at any depth, has the id of its name, or else NoID.
func (s *Schema) WithIDs(ids map[string]int) *Schema {
	c := *s
	c.id = NoID
	if id, ok := ids[s.Name]; ok {
		c.id = id
	}
	c.children = nil
	for _, child := range s.children {
		c.children = append(c.children, child.WithIDs(ids))
	}
	return &c
}
