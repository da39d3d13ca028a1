! Empty ranges through the Fortran module: pairs CASE COUNT. It prints their nanoseconds.
program pairs
  use, intrinsic :: iso_fortran_env, only: int64
  use rangemark
  implicit none
  character(len=20) :: word
  integer(int64) :: count, start, finish, rate
  call get_command_argument(2, word)
  read (word, *) count
  call run(20000_int64)
  call system_clock(start, rate)
  call run(count)
  call system_clock(finish)
  print "(i0)", (finish - start) * (1000000000_int64 / rate)
contains
  subroutine run(count)
    integer(int64), intent(in) :: count
    integer(int64) :: index
    do index = 1, count
      call rangemark_push("step")
      call rangemark_pop()
    end do
  end subroutine run
end program pairs
