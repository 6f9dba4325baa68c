package peers

// Hadoop returns a Hadoop catalog in a folder that exists.
func Hadoop(dir string) Place {
	return Local(dir).With("hadoop:"+dir, nil, map[string]string{"type": "hadoop"})
}
