# Draws the `sizes` group. Each data file has the size, then the median, least and most of each side.
set terminal svg size 900,340 font "sans,12" background "white"
set multiplot layout 1,2
set logscale xy
set grid
set key top left
set xlabel "message size"
set xrange [4:4194304]
set xtics ("8 B" 8, "512 B" 512, "32 KiB" 32768, "2 MiB" 2097152)
do for [measure in "latency bandwidth"] {
    set title (measure eq "latency" ? "Send latency, one way (us)" : "Write bandwidth (GB/s)")
    plot folder."/".measure using 1:2:3:4 with yerrorlines title "rnic" lw 2 pt 7 ps 0.5 lc "#0060ad", \
        "" using 1:5:6:7 with yerrorlines title "TCP on loopback" lw 2 pt 5 ps 0.5 lc "#c04000"
}
