# The soak's agent and, with the argument "check", its check. Each line of $CONTROL/record is an event, the task, the
# launch and a detail. A change is recorded only after it is in the worktree.
read -r launch < /proc/sys/kernel/random/uuid
read -r _ entry < .git
read -r head < "$entry/HEAD"
task=$CREWCTL_TASK
record() { echo "$1 $task $launch ${2:--}" >> "$CONTROL/record"; }
write() { echo "$launch/$1" >> "$2" && record wrote "$launch/$1"; }
pause() { sleep "0.$(($$ % 2))$(($$ % 9 + 1))"; }

if [ "$1" = check ]; then
	pause
	[ -e mended ] && record passed "$head"
	exit
fi

# The lock is held for as long as this agent, or anything that it started, lives.
exec 9>> "$CONTROL/lock.$task"
flock --nonblock --conflict-exit-code 42 9
[ $? = 42 ] && record twin

if [ "$CREWCTL_STAGE" = verify ]; then
	write note review.txt
	pause
	record approved "$head"
	echo '{"verdict":"approve"}' > "$CREWCTL_RESULT"
	exit
fi

record began "$head"
case $task in *[147]) setsid sleep 600 > /dev/null 2>&1 & ;; esac
write new "$task.$launch"
pause
write appended "$task.txt"
case $task in *[258])
	git add --all && git -c user.name=agent -c user.email=agent@example.com commit --quiet --message "Step" ;;
esac
pause
case $task in
t*[36])
	# These tasks conflict with each other.
	sed -i '/^[<|=>]\{7\}/d' shared.txt
	write shared shared.txt
	;;
t*) ;;
*) write fix mended ;;
esac
echo "$launch" > "$task.done"
